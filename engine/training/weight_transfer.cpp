#include "engine/training/weight_transfer.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"

namespace voxwarp {
namespace {

/// Those that have a row for each label id.
constexpr std::array kOfClasses{"segmenter.weight", "segmenter.bias", "segment.weight",
                                "segment.bias"};

/// Returns the ids whose rows stay as they are.
std::vector<LabelId> copy_rows(const HostArray& from, const std::vector<LabelId>& from_ids,
                               HostArray& to, const std::vector<LabelId>& to_ids) {
  const auto row = std::ssize(to.values) / std::ssize(to_ids);
  if (std::ssize(from.values) != row * std::ssize(from_ids)) return to_ids;
  std::vector<LabelId> fresh;
  for (Index n = 0; n < std::ssize(to_ids); ++n) {
    const Index known = std::ranges::find(from_ids, to_ids[n]) - from_ids.begin();
    if (known == std::ssize(from_ids)) {
      fresh.push_back(to_ids[n]);
    } else {
      std::copy_n(from.values.begin() + known * row, row, to.values.begin() + n * row);
    }
  }
  return fresh;
}

/// A few of them, and how many more there are.
std::string listed(std::vector<std::string> names) {
  constexpr std::size_t kMostNamed = 12;
  if (const std::size_t all = names.size(); all > kMostNamed + 1) {
    names.resize(kMostNamed);
    names.push_back(fmt::format("and {} more", all - kMostNamed));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

NamedArrays transfer_weights(const FoundCheckpoint& from, const RecipeOptions& recipe) {
  const NamedArrays& known = from.content.model;
  const std::vector<LabelId> known_ids =
      read_dataset_options(from.content.config).preprocessing.label_ids;
  const std::vector<LabelId>& ids = recipe.dataset.preprocessing.label_ids;
  const Network network(recipe.network, recipe.data);
  NamedArrays weights = network.parameters().initial_values(recipe.train.seed);

  std::vector<std::string> fresh;
  bool has_convolution = false;
  for (auto& [name, array] : weights) {
    const auto found = known.find(name);
    if (found != known.end() && !ids.empty() && std::ranges::count(kOfClasses, name) > 0) {
      const std::vector<LabelId> new_ids = copy_rows(found->second, known_ids, array, ids);
      if (!new_ids.empty())
        fresh.insert(fresh.begin(),
                     fmt::format("{} for the ids {}", name, fmt::join(new_ids, " ")));
    } else if (found != known.end() && found->second.dims == array.dims) {
      array = found->second;
      has_convolution = has_convolution || array.dims.size() > 1;
    } else {
      fresh.push_back(name);
    }
  }
  const std::string source = from.path.string();
  if (!has_convolution) {
    throw InputError(
        "{} does not fit the network that the config describes\n  none of its layers has the right "
        "name and shape; voxwarp init --from makes a config that fits",
        source);
  }
  network.parameters().expect_to_fit(weights, source);

  std::vector<std::string> unused;
  for (const auto& [name, array] : known) {
    if (!weights.contains(name)) unused.push_back(name);
  }
  log_info("starting from the weights of {}", source);
  if (!fresh.empty())
    log_info("left fresh, because the checkpoint has no weights that fit these layers: {}",
             listed(fresh));
  if (!unused.empty())
    log_info("not used, since this network has no such layer: {}", listed(unused));
  return weights;
}

}  // namespace voxwarp
