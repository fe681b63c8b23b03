// train.loss.image: how alike the fixed and the warped image are, under their masks.
#include <cmath>

#include "core/ops/losses/gncc.h"
#include "core/ops/losses/lncc.h"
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

Loss make(const loss::Lncc& own, const DataSetup&) {
  const LnccOptions options{window_of(own), static_cast<float>(own.smooth_nr),
                            static_cast<float>(own.smooth_dr)};
  return
      [=](LossInputs& in) { return lncc(in.fixed_image(), in.warped_image(), options, in.mask()); };
}

Loss make(const loss::Gncc&, const DataSetup&) {
  return [](LossInputs& in) { return gncc(in.fixed_image(), in.warped_image(), in.mask()); };
}

Loss make(const loss::Gmi& own, const DataSetup& data) {
  const MutualInformationOptions gmi{own.num_bins, static_cast<float>(own.sigma_ratio),
                                     data.lowest_intensity, data.highest_intensity};
  return [=](LossInputs& in) {
    return mutual_information_loss(in.fixed_image(), in.warped_image(), gmi, in.mask());
  };
}

Loss make(const loss::Ssd&, const DataSetup&) {
  return [](LossInputs& in) {
    return mean_squared_difference(in.fixed_image(), in.warped_image(), in.mask());
  };
}

Loss make(const loss::Mind& own, const DataSetup&) {
  const MindOptions mind{own.radius, own.dilation};
  return [=](LossInputs& in) {
    const Tensor fixed = mind_descriptor(in.fixed_image(), mind, in.mask());
    return mean_squared_difference(fixed, mind_descriptor(in.warped_image(), mind, in.mask()),
                                   in.mask());
  };
}

}  // namespace

Loss make_loss(const ImageLoss& chosen, const DataSetup& data) {
  return std::visit([&](const auto& own) { return make(own, data); }, chosen);
}

}  // namespace voxwarp
