// train.loss.label: how well the carried or predicted label matches the fixed one. Each loss is a
// mean over the classes, and over the scales at which both masks are blurred first.
//
// train.loss.segmentation: how well the backbone's features segment each image by itself. It
// teaches the encoder where the structures are, and plays no part in prediction.
#include <limits>

#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/losses/overlap.h"
#include "core/ops/losses/voxelwise.h"
#include "core/ops/rearrange.h"
#include "core/ops/activation.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

using Taps = std::vector<double>;
using BlurredLoss = std::function<Tensor(const Tensor& truth, const Tensor& guess, const Taps&)>;

/// The blur of each scale: a Gaussian out to 3 sigma, or a Cauchy kernel out to 5.
std::vector<Taps> blurs_of(const std::vector<double>& scales, loss::Blur kernel) {
  if (scales.empty()) return {Taps{1}};
  const bool gaussian = kernel == loss::Blur::gaussian;
  std::vector<Taps> blurs;
  blurs.reserve(scales.size());
  for (const double sigma : scales) {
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

template <bool kIsDice>
Loss make(const loss::Overlap<kIsDice>& own) {
  const OverlapScore score{kIsDice ? OverlapScore::Kind::dice : OverlapScore::Kind::jaccard,
                           static_cast<float>(own.background_weight),
                           static_cast<float>(own.smooth_nr), static_cast<float>(own.smooth_dr)};
  const std::vector<Taps> blurs = blurs_of(own.scales, own.kernel);
  if (own.binary) {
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

Loss make(const loss::CrossEntropy& own) {
  const CrossEntropyOptions entropy{static_cast<float>(own.background_weight),
                                    static_cast<float>(own.smooth)};
  const MaskLoss loss = [=](const Tensor& truth, const Tensor& guess) {
    return cross_entropy(truth, guess, entropy);
  };
  return over_scales(blurs_of(own.scales, own.kernel), after_blurring(own.binary, loss));
}

Loss make(const loss::LabelSsd& own) {
  const MaskLoss loss = [](const Tensor& truth, const Tensor& guess) {
    return mean_squared_difference(truth, guess);
  };
  return over_scales(blurs_of(own.scales, own.kernel), after_blurring(false, loss));
}

/// Zero for a scan without a label.
Tensor segmentation_dice(const ScanBatch& scans, const Tensor& probabilities,
                         const LabelSetup& labels) {
  const Tensor truth = labels.holds_indices ? one_hot(scans.label, labels.classes) : scans.label;
  return scale_samples(overlap_loss(truth, probabilities, {}), scans.has_label);
}

Loss make(const loss::SegmentationDice&) {
  return [](LossInputs& in) {
    const PairBatch& batch = in.batch();
    const Tensor& both = in.prediction().segmentation;
    if (batch.is_mirrored) return segmentation_dice(batch.moving, both, in.labels());
    const int pairs = batch.size();
    const Tensor moving =
        segmentation_dice(batch.moving, slice_samples(both, 0, pairs), in.labels());
    const Tensor fixed =
        segmentation_dice(batch.fixed, slice_samples(both, pairs, pairs), in.labels());
    return combine(moving, 0.5F, fixed, 0.5F);
  };
}

}  // namespace

Loss make_loss(const LabelLoss& chosen, const DataSetup&) {
  return std::visit([](const auto& own) { return make(own); }, chosen);
}

Loss make_loss(const SegmentationLoss& chosen, const DataSetup&) {
  return std::visit([](const auto& own) { return make(own); }, chosen);
}

}  // namespace voxwarp
