// What `predict` and `register` ask of a way to register: a trained network, an optimiser, or the
// one after the other.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "data/preprocess/placement.h"
#include "data/transform/files/transform_file.h"
#include "voxwarp/registration.h"

namespace voxwarp {

/// How a network saw a pair, and what it gave besides a transform.
struct NetworkView {
  PairPlacement grids;
  IntensityScaling intensity;
  /// In voxels: the velocity whose integral is the field, if there is one.
  std::optional<Image> velocity;
  /// Of an affine backbone: see affine_field().
  std::vector<float> theta;
  /// If there is no transform: carries one soft mask from the moving grid to the fixed one.
  std::function<Image(const Image&)> predict_mask;
  /// If the network can label scans: class indices of the moving and the fixed one, on grids over
  /// the same space as `grids`.
  std::function<std::pair<Image, Image>(const PairPlacement&)> segment;
};

struct Registration {
  /// How the scans were laid on each other to begin with, which the metrics "before" describe.
  Transform start;
  /// One of the two: a network may predict the moving label on the fixed grid, and no transform.
  std::optional<Transform> transform;
  std::optional<Image> warped_label;
  std::optional<NetworkView> network;
  /// What the linear stages gave, if there were any.
  std::optional<Affine> linear;
};

using Registrar = std::function<Registration(const Pair&)>;

struct RegistrationMethod {
  /// For the report, such as "ddf network, backbone local".
  std::string description;
  /// Differs whenever the results could: --resume refuses to mix two of them.
  std::string identity;
  /// Called on each replica's thread. The registrar is destroyed before the device.
  std::function<Registrar(Device&)> make_registrar;
};

/// From fixed to moving points, as a network first sees a pair: with the moving image resized to
/// the fixed shape.
inline Transform starting_alignment(const PairPlacement& grids) {
  return Transform(resized(grids.moving, grids.fixed.extent).voxel_to_lps *
                   grids.fixed.lps_to_voxel());
}

/// A chain of files to start from. Without any, the stages find their own start.
struct InitialTransform {
  std::vector<std::filesystem::path> files;
  std::optional<Convention> from;
  /// In place of the files.
  std::optional<Transform> in_memory;
};

/// `voxwarp register`. An InputError for a key that is wrong or unknown.
RegistrationMethod optimisation_method(const Setting& config, const InitialTransform& initial = {});

}  // namespace voxwarp
