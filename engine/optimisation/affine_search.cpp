#include "engine/optimisation/affine_search.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/cpu/cpu_device.h"
#include "core/cpu/threads.h"
#include "core/ops/affine_field.h"
#include "core/ops/arithmetic.h"
#include "core/tape.h"
#include "data/geometry/orientation.h"
#include "engine/batches.h"
#include "engine/optimisation/working_pair.h"
#include "models/losses/pairwise_defaults.h"
#include "models/pairwise/coarsening.h"
#include "models/pairwise/unknowns.h"

namespace voxwarp {
namespace {

/// Twelve numbers need no fine grid. The coarsest level has at least kFewestVoxels.
constexpr double kMostVoxels = 400'000;
constexpr double kFewestVoxels = 800;
constexpr int kUnknowns = 12;

/// A small change of the fixed world about the centre of `grid`: three shifts, three turns and six
/// stretches, each scaled to move a typical voxel by its value in millimetres. Stretches count for
/// less, so that a search explains what it can by rigid motion first.
Affine change_of(std::span<const float> values, const Grid& grid) {
  constexpr double kStretch = 0.3;
  const double radius = length(grid.voxel_to_lps.linear * Vec3::of(grid.extent)) / std::sqrt(12.0);
  Matrix3 linear;
  for (int a = 0; a < 3; ++a) {
    const int b = (a + 1) % 3;
    const double turn = values[3 + a] / radius;
    const double shear = kStretch * values[6 + a] / radius;
    linear.columns[a][b] += shear + turn;
    linear.columns[b][a] += shear - turn;
    linear.columns[a][a] += 2 * kStretch * values[9 + a] / radius;
  }
  return Affine::translation({values[0], values[1], values[2]}) *
         Affine::about(grid.centre_lps(), linear);
}

/// The pair at one resolution, each scan on a grid of its own.
class Level {
 public:
  Level(const PairPlacement& finest, PairBatch pair, const Criterion& criterion)
      : pair_(std::move(pair)),
        moving_(resized(finest.moving, pair_.moving.image.extent())),
        fixed_(resized(finest.fixed, pair_.fixed.image.extent())),
        criterion_(criterion) {}

  double spacing_mm() const { return spacing_for(fixed_, std::numeric_limits<double>::max()); }

  /// Over the whole fixed image, so that a map cannot win by leaving little overlap.
  float unmasked_loss(const Affine& map) const {
    return loss({{pair_.moving.image}, {pair_.fixed.image}}, upload(map)).to_host()[0];
  }

  Affine improve(const Affine& start, int steps) const {
    const auto map_at = [&](std::span<const float> at) { return start * change_of(at, fixed_); };
    Unknowns unknowns(device(), Shape::vector(kUnknowns), 0.3 * spacing_mm(), steps);
    for (int step = 0; step < steps; ++step) {
      const Tensor theta = with_gradient(upload(map_at(unknowns.values().to_host())));
      Tape tape;
      const Tensor value = loss(pair_, theta);
      tape.backward(value, filled(device(), value.shape(), 1));
      const std::vector<float> by_theta = theta.gradient_slot()->take().to_host();

      // Theta is linear in the unknowns, so a difference is its exact derivative.
      const std::vector<float> at_zero = theta_of(in_voxels(start));
      std::vector<float> gradient(kUnknowns);
      for (int n = 0; n < kUnknowns; ++n) {
        std::vector<float> unit(kUnknowns);
        unit[n] = 1;
        const std::vector<float> at_one = theta_of(in_voxels(map_at(unit)));
        for (int t = 0; t < kUnknowns; ++t) gradient[n] += by_theta[t] * (at_one[t] - at_zero[t]);
      }
      unknowns.gradient().upload<float>(gradient);
      unknowns.descend();
    }
    return map_at(unknowns.values().to_host());
  }

 private:
  Device& device() const { return pair_.fixed.image.device(); }
  Affine in_voxels(const Affine& map) const {
    return moving_.lps_to_voxel() * map * fixed_.voxel_to_lps;
  }
  Tensor upload(const Affine& map) const {
    return Tensor::from_host(device(), Shape::vector(kUnknowns), theta_of(in_voxels(map)));
  }
  Tensor loss(const PairBatch& pair, const Tensor& theta) const {
    return criterion_.dissimilarity(pair, affine_field(theta, fixed_.extent));
  }

  PairBatch pair_;
  Grid moving_;
  Grid fixed_;
  const Criterion& criterion_;
};

Affine best_start(const std::vector<Affine>& starts, const Level& level, int steps) {
  Affine best = starts.front();
  float lowest = std::numeric_limits<float>::infinity();
  for (const Affine& start : starts) {
    const Affine found = level.improve(start, steps);
    if (const float loss = level.unmasked_loss(found); loss < lowest) {
      lowest = loss;
      best = found;
    }
  }
  return best;
}

}  // namespace

Affine starting_alignment(const Scan& moving, const Scan& fixed, Align start) {
  if (start == Align::header) return {};
  const auto middle = [&](const Scan& scan) {
    return start == Align::mass ? outline_of(scan, {.align = start}).centre_of_mass_lps
                                : scan.image.grid.centre_lps();
  };
  return Affine::translation(middle(moving) - middle(fixed));
}

Affine find_affine(const Scan& moving, const Scan& fixed, const Criterion& criterion,
                   const AffineOptions& options, Device& device) {
  std::vector<Affine> starts;
  for (const Align start : options.starts) {
    starts.push_back(starting_alignment(moving, fixed, start));
  }
  if (options.steps == 0) return starts.front();

  const double spacing_mm = spacing_for(fixed.image.grid, kMostVoxels);
  const auto place = [&](const Scan& scan) {
    // A moving scan may cover far more than the fixed one, but not without bound.
    const double own = std::max(spacing_mm, spacing_for(scan.image.grid, 20 * kMostVoxels) / 2);
    return place_for_optimising(scan, at_spacing(reoriented(scan.image.grid, {}), own),
                                options.intensity);
  };
  const PlacedPair placed{place(moving), place(fixed)};
  const PairBatch pair = upload_pairs(device, {&placed, 1}, {.masks = true});
  const auto level = [&](int n) {
    return Level(placed.placement(), coarsened(pair, n), criterion);
  };

  const auto voxels = static_cast<double>(placed.fixed.image.extent().voxels());
  const int coarsest = std::max(0, static_cast<int>(std::log2(voxels / kFewestVoxels) / 3));
  Affine map = best_start(starts, level(coarsest), 2 * options.steps);
  for (int n = coarsest - 1; n >= 0; --n) map = level(n).improve(map, options.steps);
  return map;
}

Affine align_by_affine(const Scan& moving, const Scan& fixed, Device& device) {
  return find_affine(moving, fixed, Criterion(pairwise_losses(), {}), {}, device);
}

Affine align_on_this_thread(const Scan& moving, const Scan& fixed, const Preprocessing&) {
  const int threads = cpu::thread_count();
  const Affine map = align_by_affine(moving, fixed, *open_cpu({.threads = 1}));
  cpu::use_threads(threads);
  return map;
}

}  // namespace voxwarp
