#include "deepreg/checkpoint.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "core/config/keys.h"
#include "core/error.h"
#include "deepreg/older_layout.h"
#include "deepreg/tensor_bundle.h"
#include "engine/config/yaml.h"

namespace voxwarp {
namespace {

constexpr float kLongTrained = 1e6;

/// Reads a path such as
/// model/_model/layer_with_weights-0/_encode_convs/1/layer_with_weights-1/_norms/0/beta/...
class PathReader {
 public:
  explicit PathReader(std::string_view path) : rest_(path) {}

  bool take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  /// "<start><number>/"
  std::optional<int> take_number(std::string_view start) {
    if (!take(start)) return std::nullopt;
    int number = 0;
    const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number).ptr;
    rest_.remove_prefix(end - rest_.data());
    return take("/") && number >= 0 && number < 100 ? std::optional(number) : std::nullopt;
  }

 private:
  std::string_view rest_;
};

using Name = std::optional<std::string>;

Name weight_or_bias(PathReader& path, const std::string& layer) {
  if (path.take("kernel/")) return layer + ".weight";
  if (path.take("bias/")) return layer + ".bias";
  return std::nullopt;
}

Name norm_variable(PathReader& path, const std::string& unit) {
  if (path.take("gamma/")) return unit + ".norm.weight";
  if (path.take("beta/")) return unit + ".norm.bias";
  if (path.take("moving_mean/")) return unit + ".norm.running_mean";
  if (path.take("moving_variance/")) return unit + ".norm.running_var";
  return std::nullopt;
}

/// A convolution and its batch norm.
Name unit_variable(PathReader& path, const std::string& unit) {
  if (path.take("_layer/")) return weight_or_bias(path, unit + ".conv");
  return path.take("_norm/") ? norm_variable(path, unit) : std::nullopt;
}

/// One unit alone, or a sequence of one unit and a residual pair.
Name stage_variable(PathReader& path, std::string_view side, int level) {
  const auto unit = [&](int n) { return fmt::format("{}.{}.units.{}", side, level, n); };
  if (path.take_number("layer_with_weights-").value_or(0) == 0) return unit_variable(path, unit(0));
  if (const auto n = path.take_number("_layers/")) {
    return weight_or_bias(path, unit(*n + 1) + ".conv");
  }
  const auto n = path.take_number("_norms/");
  return n ? norm_variable(path, unit(*n + 1)) : std::nullopt;
}

Name our_name(std::string_view variable, const DeepRegLevels& levels) {
  PathReader path(variable);
  path.take("model/");
  if (!path.take_number("_model/layer_with_weights-")) return std::nullopt;
  if (const auto d = path.take_number("_encode_convs/")) return stage_variable(path, "encode", *d);
  if (path.take("_bottom_block/")) return stage_variable(path, "encode", levels.depth);
  if (const auto d = path.take_number("_decode_convs/")) return stage_variable(path, "decode", *d);
  if (const auto d = path.take_number("_encode_pools/")) {
    return unit_variable(path, fmt::format("down.{}", *d));
  }
  if (const auto d = path.take_number("_decode_deconvs/")) {
    path.take("deconv3d/");  // Only with additive upsampling.
    return unit_variable(path, fmt::format("up.{}", *d));
  }
  if (path.take("_output_block/_dense/")) return weight_or_bias(path, "dense");
  const auto head = path.take_number("_output_block/layers/");
  if (!head || *head >= std::ssize(levels.heads) || !path.take("layer_with_weights-0/")) {
    return std::nullopt;
  }
  return weight_or_bias(path, fmt::format("heads.{}", levels.heads[*head]));
}

/// Keras keeps a kernel as [window..., a, b], and we as [b, a, window...]. That holds for dense
/// layers, convolutions and transposed convolutions alike.
HostArray in_our_order(HostArray array) {
  if (array.dims.size() < 2) return array;
  const std::int64_t count_a = array.dims.end()[-2];
  const std::int64_t count_b = array.dims.back();
  HostArray result{{count_b, count_a}, std::vector<float>(array.values.size())};
  std::copy(array.dims.begin(), array.dims.end() - 2, std::back_inserter(result.dims));
  const std::int64_t taps = std::ssize(array.values) / (count_a * count_b);
  for (std::int64_t n = 0; n < std::ssize(array.values); ++n) {
    const std::int64_t b = n % count_b;
    const std::int64_t a = n / count_b % count_a;
    result.values[(b * count_a + a) * taps + n / (count_a * count_b)] = array.values[n];
  }
  return result;
}

namespace fs = std::filesystem;

/// The 12 of ckpt-12.index, or -1.
int epoch_of(const fs::path& index) {
  constexpr std::string_view kStart = "ckpt-";
  const std::string name = index.filename();
  return name.starts_with(kStart) && name.ends_with(".index") ? std::atoi(&name[kStart.size()])
                                                              : -1;
}

std::optional<fs::path> newest_index_in(const fs::path& folder) {
  std::optional<fs::path> newest;
  int newest_epoch = -1;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(folder, missing)) {
    const int epoch = epoch_of(entry.path());
    if (epoch <= newest_epoch) continue;
    newest_epoch = epoch;
    newest = entry.path();
  }
  return newest;
}

bool is_model_weight(std::string_view path) {
  return path.find("layer_with_weights-") != std::string_view::npos &&
         path.find(".OPTIMIZER_SLOT") == std::string_view::npos &&
         path.ends_with("/VARIABLE_VALUE");
}

/// DeepReg lists its decoder's outputs finest first but indexes them as if coarsest first, so the
/// head for level n reads level lowest + highest - n. Records those levels in `config`.
DeepRegLevels resolve_levels(Setting& config) {
  Keys keys(config);
  Keys& backbone = keys.section("train").section("backbone");
  std::vector<int> levels{0};
  backbone.value("extract_levels", levels);
  if (levels.empty()) backbone.reject("extract_levels", "expected at least one level");
  const auto extremes = std::ranges::minmax(levels);
  if (extremes.min < 0 || extremes.max > 32) backbone.reject("extract_levels", "expected 0 to 32");
  DeepRegLevels result{extremes.max};
  backbone.value("depth", result.depth);
  for (const int level : levels) result.heads.push_back(extremes.min + extremes.max - level);
  if (backbone.has("extract_levels")) {
    std::vector<int> sorted = result.heads;
    std::ranges::sort(sorted);
    config.section("train").section("backbone").set("extract_levels", setting_of(sorted));
  }
  return result;
}

}  // namespace

NamedArrays translate_deepreg_variables(const NamedArrays& variables, const DeepRegLevels& levels) {
  NamedArrays model;
  for (const auto& [path, array] : variables) {
    const Name name = our_name(path, levels);
    if (!name) {
      throw InputError(
          "the DeepReg checkpoint holds the unknown variable {}\n  only the backbones "
          "local, unet and global of DeepReg 1.0 can be read, with the config.yaml of "
          "their own run",
          path);
    }
    model[*name] = in_our_order(array);
    if (name->ends_with(".running_mean")) {
      model[name->substr(0, name->rfind('.')) + ".num_batches_tracked"].values.assign(1,
                                                                                      kLongTrained);
    }
  }
  return model;
}

std::optional<fs::path> find_deepreg_checkpoint(const fs::path& path) {
  std::error_code missing;
  if (fs::is_directory(path, missing)) {
    const std::optional<fs::path> in_run = newest_index_in(path / "save");
    return in_run ? in_run : newest_index_in(path);
  }
  fs::path index = path;
  if (path.extension().string().starts_with(".data-")) index.replace_extension();
  if (index.extension() != ".index") index += ".index";
  return fs::is_regular_file(index, missing) ? std::optional(index) : std::nullopt;
}

Checkpoint read_deepreg_checkpoint(const fs::path& index) {
  const fs::path config_file =
      fs::absolute(index).lexically_normal().parent_path().parent_path() / "config.yaml";
  if (!fs::exists(config_file)) {
    throw InputError(
        "cannot find {}\n  a DeepReg checkpoint needs the config.yaml of its run, one "
        "folder above {}",
        config_file.string(), index.filename().string());
  }
  Checkpoint checkpoint{layer_configs({config_file}, {}, Setting::map(), translate_older_layout)};
  checkpoint.config.section("dataset").set("orientation", Setting::scalar("as_stored"));
  const DeepRegLevels levels = resolve_levels(checkpoint.config);
  checkpoint.model = translate_deepreg_variables(
      read_tensor_bundle(fs::path(index).replace_extension(), is_model_weight), levels);
  checkpoint.training.position.epochs = std::max(epoch_of(index), 0);
  return checkpoint;
}

FoundCheckpoint open_any_checkpoint(const fs::path& path, Prefer prefer) {
  return open_checkpoint(path, prefer, [](const fs::path& at) -> std::optional<FoundCheckpoint> {
    const std::optional<fs::path> index = find_deepreg_checkpoint(at);
    if (!index) return {};
    return {{*index, read_deepreg_checkpoint(*index), "DeepReg"}};
  });
}

}  // namespace voxwarp
