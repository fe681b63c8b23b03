// train.loss.label: how well the carried or predicted label matches the fixed one. Each loss is a
// mean over the classes, and over the scales at which both masks are blurred first.
#include <limits>

#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/losses/overlap.h"
#include "core/ops/losses/voxelwise.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

using Taps = std::vector<double>;
using BlurredLoss = std::function<Tensor(const Tensor& truth, const Tensor& guess, const Taps&)>;

/// The blur of each scale: a Gaussian out to 3 sigma, or a Cauchy kernel out to 5.
std::vector<Taps> read_blurs(const Options& options) {
  std::vector<double> scales = options.get<std::vector<double>>("scales", {0});
  if (scales.empty()) scales.push_back(0);
  const bool gaussian = options.one_of("kernel", {"gaussian", "cauchy"}, "gaussian") == 0;
  std::vector<Taps> blurs;
  for (const double sigma : scales) {
    if (sigma < 0 || sigma > 1024) options.reject("scales", "expected 0 to 1024 voxels for each");
    blurs.push_back(sigma == 0 ? Taps{1}
                    : gaussian ? gaussian_taps(sigma, static_cast<int>(3 * sigma))
                               : cauchy_taps(sigma, static_cast<int>(5 * sigma)));
  }
  return blurs;
}

Loss over_scales(const std::vector<Taps>& blurs, const BlurredLoss& loss) {
  const MaskLoss mean = [=](const Tensor& truth, const Tensor& guess) {
    Tensor total;
    for (const Taps& blur : blurs) {
      total = add_weighted(total, loss(truth, guess, blur), 1 / static_cast<float>(blurs.size()));
    }
    return total;
  };
  return [=](LossInputs& in) { return in.compare_labels(mean); };
}

/// With `binary`, the blurred masks are cut at 0.5, which leaves no gradient.
BlurredLoss after_blurring(bool binary, const MaskLoss& loss) {
  return [=](const Tensor& truth, const Tensor& guess, const Taps& blur) {
    const auto prepare = [&](const Tensor& mask) {
      const Tensor blurred = filter(mask, blur);
      return binary ? indicator(blurred, 0.5F, std::numeric_limits<float>::max()) : blurred;
    };
    const Tensor prepared_truth = prepare(truth);
    return loss(prepared_truth, prepare(guess));
  };
}

float read_background_weight(const Options& options) {
  return static_cast<float>(options.fraction("background_weight", 0));
}

template <OverlapScore::Kind kKind>
Loss read_overlap(const Options& options, const DataSetup&) {
  const OverlapScore score{kKind, read_background_weight(options),
                           read_smoothing(options, "smooth_nr"),
                           read_smoothing(options, "smooth_dr")};
  const std::vector<Taps> blurs = read_blurs(options);
  if (options.get("binary", false)) {
    return over_scales(blurs, after_blurring(true, [=](const Tensor& truth, const Tensor& guess) {
                         return overlap_loss(truth, guess, score);
                       }));
  }
  Loss class_by_class =
      over_scales(blurs, [=](const Tensor& truth, const Tensor& guess, const Taps& blur) {
        return overlap_loss(truth, guess, score, blur);
      });
  // Unblurred label maps have a fused op, which takes all the classes in one pass.
  if (blurs != std::vector<Taps>{Taps{1}}) return class_by_class;
  return [=](LossInputs& in) {
    if (!in.has_label_maps()) return class_by_class(in);
    return warped_overlap_loss(in.label_maps(), in.prediction().ddf, score);
  };
}

Loss read_cross_entropy(const Options& options, const DataSetup&) {
  const CrossEntropyOptions entropy{read_background_weight(options),
                                    static_cast<float>(options.positive("smooth", 1e-5))};
  const MaskLoss loss = [=](const Tensor& truth, const Tensor& guess) {
    return cross_entropy(truth, guess, entropy);
  };
  const bool binary = options.get("binary", false);
  return over_scales(read_blurs(options), after_blurring(binary, loss));
}

Loss read_ssd(const Options& options, const DataSetup&) {
  const MaskLoss loss = [](const Tensor& truth, const Tensor& guess) {
    return mean_squared_difference(truth, guess);
  };
  return over_scales(read_blurs(options), after_blurring(false, loss));
}

}  // namespace

const std::vector<LossEntry>& label_losses() {
  static const std::vector<LossEntry> table = {
      {"dice", read_overlap<OverlapScore::Kind::dice>},
      {"jaccard", read_overlap<OverlapScore::Kind::jaccard>},
      {"cross-entropy", read_cross_entropy},
      {"ssd", read_ssd},
  };
  return table;
}

}  // namespace voxwarp
