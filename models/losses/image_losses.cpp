// train.loss.image: how alike the fixed and the warped image are, under their masks.
#include <cmath>

#include "core/error.h"
#include "core/ops/losses/gncc.h"
#include "core/ops/losses/lncc.h"
#include "core/ops/losses/mutual_information.h"
#include "core/ops/losses/voxelwise.h"
#include "core/ops/mind.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

std::vector<double> read_window(const Options& options) {
  enum class Profile { rectangular, triangular, gaussian };
  const int size = options.at_least("kernel_size", 1, 9);
  if (size % 2 == 0 || size > 255) options.reject("kernel_size", "expected an odd size up to 255");
  const auto profile = options.choice<Profile>("kernel_type",
                                               {{"rectangular", Profile::rectangular},
                                                {"triangular", Profile::triangular},
                                                {"gaussian", Profile::gaussian}},
                                               "rectangular");
  const int reach = size / 2;
  const double sigma = size / 3.0;
  std::vector<double> taps;
  for (int x = -reach; x <= reach; ++x) {
    taps.push_back(profile == Profile::rectangular  ? 1
                   : profile == Profile::triangular ? reach + 1 - std::abs(x)
                                                    : std::exp(-x * x / (2 * sigma * sigma)));
  }
  return taps;
}

Loss read_lncc(const Options& options, const DataSetup&) {
  const LnccOptions lncc_options{read_window(options), read_smoothing(options, "smooth_nr"),
                                 read_smoothing(options, "smooth_dr")};
  return [=](LossInputs& in) {
    return lncc(in.fixed_image(), in.warped_image(), lncc_options, in.mask());
  };
}

Loss read_gncc(const Options&, const DataSetup&) {
  return [](LossInputs& in) { return gncc(in.fixed_image(), in.warped_image(), in.mask()); };
}

Loss read_gmi(const Options& options, const DataSetup& data) {
  using Gmi = MutualInformationOptions;
  const Gmi gmi{options.at_least("num_bins", 2, 23),
                static_cast<float>(options.positive("sigma_ratio", 0.5)), data.lowest_intensity,
                data.highest_intensity};
  if (gmi.bins > Gmi::kMostBins) {
    options.reject("num_bins", fmt::format("expected at most {}", Gmi::kMostBins));
  }
  if (gmi.sigma > Gmi::kWidestSigma) {
    options.reject("sigma_ratio", fmt::format("expected at most {}", Gmi::kWidestSigma));
  }
  return [=](LossInputs& in) {
    return mutual_information_loss(in.fixed_image(), in.warped_image(), gmi, in.mask());
  };
}

Loss read_ssd(const Options&, const DataSetup&) {
  return [](LossInputs& in) {
    return mean_squared_difference(in.fixed_image(), in.warped_image(), in.mask());
  };
}

Loss read_mind(const Options& options, const DataSetup&) {
  const MindOptions mind{options.at_least("radius", 0, 1), options.at_least("dilation", 1, 2)};
  if (mind.radius > 127) options.reject("radius", "expected at most 127");
  if (mind.dilation > 127) options.reject("dilation", "expected at most 127");
  return [=](LossInputs& in) {
    const Tensor fixed = mind_descriptor(in.fixed_image(), mind, in.mask());
    return mean_squared_difference(fixed, mind_descriptor(in.warped_image(), mind, in.mask()),
                                   in.mask());
  };
}

}  // namespace

const std::vector<LossEntry>& image_losses() {
  static const std::vector<LossEntry> table = {
      {"lncc", read_lncc}, {"gncc", read_gncc}, {"gmi", read_gmi},
      {"ssd", read_ssd},   {"mind", read_mind},
  };
  return table;
}

}  // namespace voxwarp
