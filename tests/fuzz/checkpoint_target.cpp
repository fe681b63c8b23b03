#include "engine/checkpoint/checkpoint.h"
#include "engine/checkpoint/safetensors.h"
#include "engine/config/yaml.h"
#include "tests/fuzz/target.h"
#include "tests/support/files.h"

namespace voxwarp::fuzz {

// No change would get past a checksum, so the seed has none, and parse() adds one.
std::vector<std::string> seeds(const std::filesystem::path& folder) {
  const NamedArrays weights = {{"w", {{2, 1}, {1, 2}}}};
  Checkpoint checkpoint{parse_yaml("train: {epochs: 2}", "seed"), weights};
  checkpoint.training.moments["first"] = weights;
  checkpoint.training.best = {"loss", 0.5, 1};
  write_checkpoint(folder / "seed.safetensors", checkpoint);
  std::string bytes = test::read_file(folder / "seed.safetensors");
  return {bytes.replace(bytes.find("checksum"), 1, "_")};
}

void parse(const std::filesystem::path& file) {
  write_safetensors(file, read_safetensors(file));
  read_checkpoint(file);
}

}  // namespace voxwarp::fuzz
