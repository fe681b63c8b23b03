#include "app/common_flags.h"
#include "engine/config/yaml.h"
#include "engine/training/recipe.h"
#include "tests/fuzz/target.h"
#include "tests/support/files.h"

namespace voxwarp::fuzz {

std::vector<std::string> seeds(const std::filesystem::path&) {
  std::vector<std::string> files = {
      "a: &a {b: [1e-5, True, ~, '~/c']}\nd:\n  <<: *a\n  e: |\n    text\n",
      "dataset:\n  dir: {train: a, test: b}\n  format: nifti\n  labeled: true\ntrain:\n"
      "  model: {method: ddf, backbone: local, local: {depth: 2}}\n"
      "  optimizer: {name: adam, adam: {learning_rate: 1}}\n"
      "  loss: {dissimilarity: {image: {name: lncc}}, regularization: {energy_type: bending}}\n"};
  for (const auto& config :
       std::filesystem::directory_iterator(test::source_folder() / "configs")) {
    if (config.path().extension() == ".yaml") files.push_back(test::read_file(config));
  }
  return files;
}

void parse(const std::filesystem::path& file) {
  const Setting config = load_config({file.string()});
  const std::string written = to_yaml(config);
  std::string rewritten;
  accept_refusal([&] { rewritten = to_yaml(parse_yaml(written, "written")); });
  const bool has_replaced_bytes = written.find("\ufffd") != std::string::npos;
  expect(rewritten == written || has_replaced_bytes, "this does not read back unchanged:\n{}",
         written);
  const Setting resolved_config = to_config(read_recipe(config));
  std::string again;
  accept_refusal([&] { again = to_string(to_config(read_recipe(resolved_config))); });
  expect(!again.empty(), "this resolved config is refused:\n{}", to_yaml(resolved_config));
}

}  // namespace voxwarp::fuzz
