#include "core/ops/mind.h"

#include "core/launch.h"
#include "core/ops/axis_map.h"
#include "core/ops/mind_kernel.h"
#include "core/profile.h"
#include "core/tape.h"

namespace voxwarp {
namespace {

Tensor neighbour_distances(const Tensor& image, int dilation, const Tensor& mask) {
  const auto neighbours = [=] {
    return kernels::Neighbours{
        image.data(), {mask.data()}, image.extent(), image.channels(), dilation};
  };
  Tensor out = image.like(image.shape().with_channels(6 * image.channels()));
  launch(image.device(), image.shape(), kernels::NeighbourDistances{neighbours(), out.data()});
  record(out, image, [=](const Tensor& out_gradient) {
    Tensor gradient = image.like();
    launch(image.device(), image.shape(),
           kernels::NeighbourDistancesGradient{neighbours(), out_gradient.data(), gradient.data()});
    return gradient;
  });
  return out;
}

Tensor describe(const Tensor& distances) {
  const Shape image = distances.shape().with_channels(distances.channels() / 6);
  Tensor out = distances.like();
  launch(out.device(), image, kernels::DescribeDistances{distances.data(), out.data()});
  record(out, distances, [=](const Tensor& out_gradient) {
    Tensor gradient = reuse(out_gradient);
    launch(out.device(), image,
           kernels::DescribeDistancesGradient{
               {distances.data(), out.data()}, out_gradient.data(), gradient.data()});
    return gradient;
  });
  return out;
}

}  // namespace

Tensor mind_descriptor(const Tensor& image, const MindOptions& options, const Tensor& mask) {
  const OpScope op("mind");
  if (mask) expect_shape("mind: mask", mask, image.shape().with_channels(1), image);
  const int side = 2 * options.radius + 1;
  return describe(filter(neighbour_distances(image, options.dilation, mask),
                         std::vector<double>(side, 1.0 / side)));
}

}  // namespace voxwarp
