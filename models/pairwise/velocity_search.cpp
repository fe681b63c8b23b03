#include "models/pairwise/velocity_search.h"

#include <cmath>

#include "core/error.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/warp.h"
#include "core/tape.h"
#include "models/pairwise/coarsening.h"
#include "models/pairwise/unknowns.h"

namespace voxwarp {
namespace {

constexpr int kSquarings = 5;

Tensor field_of(const Tensor& velocity, Extent extent, const Tensor& start) {
  const Tensor flow = resize_field(integrate(velocity, kSquarings), extent);
  return start ? compose(flow, start) : flow;
}

/// `known` plus a blurred correction.
Tensor improve(const Tensor& known, const PairBatch& pair, const Tensor& start,
               const Criterion& criterion, const VelocityOptions& options, int steps) {
  const double sigma = options.blur_voxels;
  const std::vector<double> blur =
      sigma > 0 ? gaussian_taps(sigma, static_cast<int>(std::ceil(2.5 * sigma))) : std::vector{1.0};
  Unknowns correction(known.device(), known.shape(), options.step_voxels, steps);
  const auto velocity = [&] { return add(known, filter(correction.values(), blur)); };
  for (int step = 0; step < steps; ++step) {
    Tape tape;
    const Tensor trial = velocity();
    Tensor loss = criterion.dissimilarity(pair, field_of(trial, pair.fixed.image.extent(), start));
    if (const Tensor roughness = criterion.roughness(trial)) loss = add(loss, roughness);
    tape.backward(loss, filled(loss.device(), loss.shape(), 1));
    correction.descend();
  }
  return velocity();
}

}  // namespace

Tensor optimise_field(const PairBatch& pair, const Tensor& start, const Criterion& criterion,
                      const VelocityOptions& options) {
  const Extent extent = pair.fixed.image.extent();
  expect(options.levels == 1 || (!start && pair.moving.image.extent() == extent),
         "optimise_field: {} levels, where only one is possible", options.levels);
  Tensor velocity;
  for (int level = options.levels - 1; level >= 0; --level) {
    const PairBatch coarse = coarsened(pair, level);
    const Shape shape{1, coarse.fixed.image.extent().halved(), 3};
    velocity = velocity ? resize_field(velocity, shape.extent)
                        : Tensor::zeros(pair.fixed.image.device(), shape);
    velocity = improve(velocity, coarse, start, criterion, options,
                       level == 0 ? options.steps : 2 * options.steps);
  }
  return field_of(velocity, extent, start);
}

}  // namespace voxwarp
