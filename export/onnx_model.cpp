#include "export/onnx_model.h"

#include <onnx/checker.h>

#include <limits>
#include <nlohmann/json.hpp>

#include "core/cpu/cpu_device.h"
#include "core/error.h"
#include "core/host_array.h"
#include "data/dataset/dataset_options.h"
#include "data/io/atomic_file.h"
#include "engine/prediction/trained_network.h"
#include "export/onnx_graph.h"

namespace voxwarp {
namespace {

using nlohmann::json;

constexpr const char* kDescription =
    "A registration network. moving and fixed are [N, C, I, J, K], on the network's grid and with "
    "scaled intensities, as the metadata 'preprocessing' says. ddf is [N, 3, I, J, K] on the fixed "
    "grid: fixed voxel x lies at moving voxel x + ddf(x), with the components in the order I, J, "
    "K.";

std::string intensity_rule(const IntensityScaling& scaling) {
  using Kind = IntensityScaling::Kind;
  switch (scaling.kind) {
    case Kind::minmax:
      return "its lowest value becomes 0 and its highest 1";
    case Kind::symmetric:
      return "its lowest value becomes -1 and its highest 1";
    case Kind::zscore:
      return "subtract its mean and divide by its standard deviation";
    case Kind::percentiles:
      return fmt::format("its percentiles {} and {} become 0 and 1, and the rest is clipped",
                         scaling.low, scaling.high);
    case Kind::window:
      return fmt::format("{} becomes 0 and {} becomes 1, and the rest is clipped", scaling.low,
                         scaling.high);
    case Kind::foreground:
      return "its 0.5th percentile becomes 0, the 90th percentile of its foreground becomes 0.5, "
             "and the rest is clipped to 0 and 1. The foreground lies above a tenth of the way "
             "from that 0 to the 90th percentile of all values";
    case Kind::robust:
      return "its percentiles 0.5 and 99.5 become 0 and 1, and the rest is clipped, unless a "
             "bright "
             "object outshines the anatomy: see dataset.intensity in voxwarp's manual";
  }
  return {};
}

std::string placement_rule(const Preprocessing& chosen) {
  if (chosen.fit == Fit::resize) return "Stretch each scan's whole extent over its grid.";
  const std::string around = chosen.fit == Fit::crop_to_mask ? "its mask's box" : "the scan";
  if (chosen.prealignment == Prealignment::to_template)
    return "Register each scan to the metadata 'template' by an affine map. Centre the grid on "
           "the origin of the template's world, and carry it into the scan by that map.";
  if (chosen.prealignment == Prealignment::pairwise)
    return "Centre the fixed grid on " + around +
           ", and carry it into the moving scan by an affine registration of the pair.";
  if (chosen.first_guess == Alignment::mass)
    return "Centre each grid on its scan's centre of mass.";
  if (chosen.first_guess == Alignment::centre) return "Centre each grid on " + around + ".";
  return "Centre the fixed grid on " + around +
         ", and lay the moving grid at the same place in the world.";
}

json preprocessing_of(const Preprocessing& chosen, const Setting& dataset) {
  const auto sizes = [](Extent extent) { return json{extent.i, extent.j, extent.k}; };
  json all{
      {"moving_shape", sizes(chosen.moving_shape)},
      {"fixed_shape", sizes(chosen.fixed_shape)},
      {"channels", chosen.channels},
      {"steps",
       {"Scale each channel of each whole scan: " + intensity_rule(chosen.intensity) + ".",
        std::string("Order the axes so that I, J and K run towards the letters of 'orientation'.") +
            (chosen.slice_axis
                 ? " If thick slices then lie across another axis than 'slice_axis', and within 70 "
                   "degrees of it, turn the axes by a quarter so that they lie across it."
                 : ""),
        placement_rule(chosen),
        "Resample linearly. The space beyond a scan gets the lowest scaled value."}}};
  for (const char* key : {"fit", "align", "align_loss", "orientation", "slice_axis", "intensity"}) {
    if (const Setting* value = dataset.find(key)) all[key] = to_string(*value);
  }
  if (const std::optional<Vec3>& mm = chosen.spacing_mm) all["spacing_mm"] = {mm->x, mm->y, mm->z};
  return all;
}

json template_of(const Image& image) {
  const Extent extent = image.extent();
  const auto& [linear, offset] = image.grid.voxel_to_lps;
  const auto& [i, j, k] = linear.columns;
  return {{"description", "The mean scan, and 1 where it counts, as a row-major [2, I, J, K]."},
          {"shape", {image.channels, extent.i, extent.j, extent.k}},
          {"voxel_to_lps",
           {{i.x, j.x, k.x, offset.x},
            {i.y, j.y, k.y, offset.y},
            {i.z, j.z, k.z, offset.z},
            {0, 0, 0, 1}}},
          {"values", reordered(image.values, {1, extent, image.channels}, HostOrder::channels_first,
                               Towards::host)}};
}

void trace_network(const RecipeOptions& recipe, const NamedArrays& weights,
                   onnx::GraphProto& graph) {
  const auto device = open_cpu();
  Network network(recipe.network, recipe.data);
  network.parameters().allocate(*device, 0);
  network.parameters().load(weights);
  Trace steps;
  const auto input = [&](Extent extent) {
    Tensor image = Tensor::zeros(*device, {1, extent, recipe.data.channels});
    steps.add(image, {}, traced::Input{});
    return ScanBatch{image};
  };
  const PairBatch pair{input(recipe.data.moving_extent), input(recipe.data.fixed_extent)};
  write_graph(steps, Trace::step_of(network.forward(pair, {}).ddf), graph);
}

}  // namespace

void write_onnx(const std::filesystem::path& path, const FoundCheckpoint& checkpoint,
                const std::string& build) {
  const Checkpoint& content = checkpoint.content;
  onnx::ModelProto model;
  model.set_ir_version(onnx::IR_VERSION);
  model.add_opset_import()->set_version(kOnnxOpset);
  model.set_producer_name("voxwarp");
  model.set_producer_version(build);
  model.set_doc_string(kDescription);
  model.mutable_graph()->set_name("registration");
  trace_network(TrainedNetwork(checkpoint).recipe, content.model, *model.mutable_graph());

  const auto note = [&](const char* key, const json& value) {
    onnx::StringStringEntryProto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value.dump());
  };
  note("preprocessing", preprocessing_of(read_dataset_options(content.config).preprocessing,
                                         *content.config.find("dataset")));
  if (content.template_image) note("template", template_of(*content.template_image));
  if (model.ByteSizeLong() > std::numeric_limits<int>::max())
    throw InputError("the network of {} has over 2 GB, which is an ONNX file's limit",
                     checkpoint.path.string());
  onnx::checker::check_model(model);
  // The version that came with the opset, whichever the library knows.
  model.set_ir_version(9);
  write_file_atomically(path, model.SerializeAsString());
}

}  // namespace voxwarp
