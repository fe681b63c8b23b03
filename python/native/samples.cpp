// The pairs behind voxwarp.torch.PairDataset.
#include "workflow/samples.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "core/cpu/threads.h"
#include "core/error.h"
#include "data/io/points_file.h"
#include "python/native/background_task.h"
#include "python/native/bindings.h"
#include "workflow/values.h"

namespace voxwarp::python {
namespace {

namespace fs = std::filesystem;

/// Image, label, mask and what the network sees, and then the points.
using Placed = std::pair<std::array<std::optional<Volume>, 4>, std::vector<std::array<double, 3>>>;

Placed placed_of(PlacedScan& scan) {
  const auto volume = [&](std::optional<Image> image) {
    return image ? std::optional(Volume{scan.name, std::move(*image)}) : std::nullopt;
  };
  Placed placed{{volume(std::move(scan.image)), volume(std::move(scan.label)),
                 volume(std::move(scan.mask)), volume(std::move(scan.seen))},
                {}};
  for (const Vec3& point : scan.points) placed.second.push_back({point.x, point.y, point.z});
  return placed;
}

/// It runs on a thread that it starts, and no others, so it works in a process that was forked.
std::pair<Placed, Placed> load(const Samples& samples, const PairItem& item) {
  return in_background([&] {
    cpu::use_threads(1);
    PlacedPair pair = samples.split().load(item);
    return std::pair(placed_of(pair.moving), placed_of(pair.fixed));
  });
}

/// The channels, the label, the mask and the points.
using Files =
    std::tuple<Paths, std::optional<fs::path>, std::optional<fs::path>, std::optional<fs::path>>;

Files files_of(const ScanFiles& scan) {
  if (!scan.image.h5_dataset.empty())
    throw InputError("{} is a dataset of an HDF5 file, and has no file of its own",
                     to_string(scan.image));
  const auto path_of = [](const std::optional<VolumeSource>& source) {
    return source ? std::optional(source->path) : std::nullopt;
  };
  Paths channels{scan.image.path};
  for (const VolumeSource& channel : scan.more_channels) channels.push_back(channel.path);
  return {channels, path_of(scan.label), path_of(scan.mask), scan.points};
}

}  // namespace

void bind_samples(nb::module_& module) {
  const nb::class_<PairItem> opaque(module, "PairItem");
  nb::class_<Samples>(module, "Samples")
      .def_static("open",
                  [](const Recipe& recipe, const std::string& split) {
                    return in_background([&] {
                      return Samples(recipe, static_cast<SplitName>(
                                                 position_among("split", split, kSplitNames)));
                    });
                  })
      .def("items", &Samples::items)
      .def("load", load)
      .def("pair_id",
           [](const Samples& own, const PairItem& item) {
             return to_python_text(own.split().pair_id(item));
           })
      .def("files",
           [](const Samples& own, const PairItem& item) {
             return std::pair(files_of(own.split().scan_files(item.moving)),
                              files_of(own.split().scan_files(item.fixed)));
           })
      .def("transform",
           [](const Samples& own, const PairItem& item, Volume& field) {
             return in_background([&] {
               return std::tuple(own.transform_of(item, std::move(field.image)),
                                 own.split().scan_grid(item.moving),
                                 own.split().scan_grid(item.fixed));
             });
           })
      .def_prop_ro("label_ids", [](const Samples& own) { return own.preprocessing().label_ids; })
      .def_prop_ro("points_space",
                   [](const Samples& own) {
                     return std::string(kPointSpaceNames[static_cast<int>(own.point_space())]);
                   })
      .def_prop_ro("has_labels", [](const Samples& own) { return own.split().has_labels(); })
      .def_prop_ro("has_masks", [](const Samples& own) { return own.split().has_masks(); })
      .def_prop_ro("most_points", [](const Samples& own) { return own.split().most_points(); })
      .def_prop_ro("changes_appearance", &Samples::changes_appearance);
}

}  // namespace voxwarp::python
