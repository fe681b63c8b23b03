// train.loss.image: how alike the fixed and the warped image are, under their masks.
#include <cmath>

#include "core/ops/losses/correlation.h"
#include "core/ops/losses/mutual_information.h"
#include "core/ops/losses/voxelwise.h"
#include "core/ops/mind.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

std::vector<double> window_of(const loss::Lncc& own) {
  using Window = loss::Window;
  const int reach = own.kernel_size / 2;
  const double sigma = own.kernel_size / 3.0;
  std::vector<double> taps;
  for (int x = -reach; x <= reach; ++x) {
    taps.push_back(own.kernel_type == Window::rectangular ? 1
                   : own.kernel_type == Window::triangular
                       ? reach + 1 - std::abs(x)
                       : std::exp(-x * x / (2 * sigma * sigma)));
  }
  return taps;
}

Tensor mismatch(const loss::Lncc& own, const ComparedImages& images) {
  const LnccOptions options{window_of(own), static_cast<float>(own.smooth_nr),
                            static_cast<float>(own.smooth_dr)};
  return lncc(images.fixed, images.warped, options, images.mask);
}

Tensor mismatch(const loss::Gncc& own, const ComparedImages& images) {
  return gncc(images.fixed, images.warped, images.mask, own.smooth_nr);
}

Tensor mismatch(const loss::Gmi& own, const ComparedImages& images) {
  const MutualInformationOptions gmi{own.num_bins, static_cast<float>(own.sigma_ratio),
                                     images.lowest_intensity, images.highest_intensity};
  return mutual_information_loss(images.fixed, images.warped, gmi, images.mask);
}

Tensor mismatch(const loss::Ssd&, const ComparedImages& images) {
  return mean_squared_difference(images.fixed, images.warped, images.mask);
}

Tensor mismatch(const loss::Mind& own, const ComparedImages& images) {
  const MindOptions mind{own.radius, own.dilation};
  const Tensor fixed = mind_descriptor(images.fixed, mind, images.mask);
  return mean_squared_difference(fixed, mind_descriptor(images.warped, mind, images.mask),
                                 images.mask);
}

}  // namespace

Tensor compare_images(const ImageLoss& chosen, const ComparedImages& images) {
  return std::visit([&](const auto& own) { return mismatch(own, images); }, chosen);
}

Tensor evaluate_loss(const ImageLoss& chosen, LossInputs& inputs) {
  return compare_images(chosen, {inputs.fixed_image(), inputs.warped_image(), inputs.mask(),
                                 inputs.data().lowest_intensity, inputs.data().highest_intensity});
}

}  // namespace voxwarp
