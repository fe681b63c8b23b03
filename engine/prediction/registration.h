// What `predict` and `register` ask of a way to register: a trained network, an optimiser, or the
// one after the other.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/device.h"
#include "data/preprocess/placed_pair.h"
#include "data/scan.h"

namespace voxwarp {

/// One registered pair, on the network's grids and in host memory.
struct Registration {
  PlacedPair pair;
  /// From voxels of the fixed placement to voxels of the moving placement.
  std::optional<Image> ddf;
  /// The velocity field whose integral is `ddf`, if there is one.
  std::optional<Image> dvf;
  /// Of an affine backbone: see affine_field().
  std::vector<float> theta;
  /// The conditional method has this instead of a field. It carries one soft mask from the moving
  /// placement to the fixed one.
  std::function<Image(const Image&)> predict_mask;
  /// The map from fixed to moving points that the figures "before" describe. By default it is the
  /// one between the placements; a registrar that optimises them gives the one it started from.
  std::optional<Affine> start_lps;
};

/// The scans have their images and masks, and never a label or points.
using Registrar = std::function<Registration(const Scan& moving, const Scan& fixed)>;

struct RegistrationMethod {
  /// For the report, such as "ddf network, backbone local".
  std::string description;
  /// Differs whenever the results could: --resume refuses to mix two of them.
  std::string identity;
  /// Called on each replica's thread. The registrar is destroyed before the device.
  std::function<Registrar(Device&)> make_registrar;
};

}  // namespace voxwarp
