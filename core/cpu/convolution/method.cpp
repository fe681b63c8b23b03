#include "core/cpu/convolution/method.h"

#include "core/cpu/convolution/direct.h"
#include "core/cpu/convolution/onednn.h"
#include "core/cpu/convolution/tiled.h"
#include "core/cpu/simd.h"

namespace voxwarp::cpu {
namespace {

// Costs are in multiply-adds of a matrix product. These three were measured with AVX2.

/// Of gathering one float of a window.
constexpr Index kGatherCost = 6;
/// Of transforming one point of one channel.
constexpr Index kTransformCost = 16;
/// Transforming the filter costs as much as the products of this many tiles.
constexpr Index kFilterTiles = 6;

Index direct_cost(const ConvolutionProblem& problem) {
  return problem.output.extent.voxels() * problem.weights().sample_elements() *
         (padded_width(problem.output.channels) + kGatherCost);
}

Index tiled_cost(const ConvolutionProblem& problem, TileTransform transform) {
  const int side = side_of(transform);
  const int step = side - problem.window.i + 1;
  Index tiles = 1;
  for (int axis = 0; axis < 3; ++axis) tiles *= round_up(problem.output.extent[axis], step) / step;
  const Index in = padded_width(problem.input.channels);
  const Index out = padded_width(problem.output.channels);
  const Index parts = transform == TileTransform::fourier ? 2 : 1;
  return Extent::cube(side).voxels() * parts *
         ((tiles + kFilterTiles) * in * out + tiles * kTransformCost * (in + out));
}

}  // namespace

ConvolutionMethod choose_method(const ConvolutionProblem& problem) {
  const int window = problem.window.i;
  // These two are plain matrix products, with no windows to gather.
  if (problem.window == Extent::cube(1) || problem.output.extent == Extent::cube(1)) {
    return ConvolutionMethod::onednn;
  }
  ConvolutionMethod best = ConvolutionMethod::direct;
  if (problem.stride != 1 || problem.window != Extent::cube(window)) return best;

  Index least = direct_cost(problem);
  const auto consider = [&](ConvolutionMethod method, TileTransform transform) {
    if (const Index cost = tiled_cost(problem, transform); cost < least) {
      least = cost;
      best = method;
    }
  };
  if (window == 3) {
    consider(ConvolutionMethod::winograd2, TileTransform::winograd2);
    consider(ConvolutionMethod::winograd4, TileTransform::winograd4);
  } else if (window < side_of(TileTransform::fourier)) {
    consider(ConvolutionMethod::fourier, TileTransform::fourier);
  }
  return best;
}

std::unique_ptr<Convolver> make_convolver(ConvolutionMethod method) {
  switch (method) {
    case ConvolutionMethod::direct:
      return make_direct_convolver();
    case ConvolutionMethod::winograd2:
      return make_tiled_convolver(TileTransform::winograd2);
    case ConvolutionMethod::winograd4:
      return make_tiled_convolver(TileTransform::winograd4);
    case ConvolutionMethod::fourier:
      return make_tiled_convolver(TileTransform::fourier);
    case ConvolutionMethod::onednn:
      break;
  }
  return make_onednn_convolver();
}

}  // namespace voxwarp::cpu
