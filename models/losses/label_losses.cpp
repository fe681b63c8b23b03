// train.loss.label: how well the carried or predicted label matches the fixed one. Each loss is a
// mean over the classes, and over the scales at which both masks are blurred first.
//
// train.loss.segmentation: how well the backbone's features segment each image by itself. It
// teaches the encoder where the structures are, and `sampled` can then guide refinement.
#include <limits>

#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/losses/overlap.h"
#include "core/ops/losses/voxelwise.h"
#include "core/ops/rearrange.h"
#include "core/tape.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

using Taps = std::vector<double>;
using BlurredLoss = std::function<Tensor(const Tensor& truth, const Tensor& guess, const Taps&)>;

/// A Gaussian out to 3 sigma, or a Cauchy kernel out to 5.
Taps blur_of(double sigma, loss::Blur kernel) {
  if (sigma == 0) return {1};
  return kernel == loss::Blur::gaussian ? gaussian_taps(sigma, static_cast<int>(3 * sigma))
                                        : cauchy_taps(sigma, static_cast<int>(5 * sigma));
}

/// The mean of `loss` over the classes and over the blurs that `own` names.
template <class Options>
Tensor over_scales(const Options& own, LossInputs& inputs, const BlurredLoss& loss) {
  const std::vector<double> scales = own.scales.empty() ? std::vector{0.0} : own.scales;
  return inputs.compare_labels([&](const Tensor& truth, const Tensor& guess) {
    Tensor total;
    for (const double sigma : scales) {
      total = add_weighted(total, loss(truth, guess, blur_of(sigma, own.kernel)),
                           1 / static_cast<float>(scales.size()));
    }
    return total;
  });
}

/// With `binary`, the blurred mask is cut at 0.5, which leaves no gradient.
Tensor blurred(const Tensor& mask, const Taps& blur, bool binary) {
  const Tensor soft = filter(mask, blur);
  return binary ? indicator(soft, 0.5F, std::numeric_limits<float>::max()) : soft;
}

template <bool kIsDice>
Tensor mismatch(const loss::Overlap<kIsDice>& own, LossInputs& inputs) {
  const OverlapScore score{kIsDice ? OverlapScore::Kind::dice : OverlapScore::Kind::jaccard,
                           static_cast<float>(own.background_weight),
                           static_cast<float>(own.smooth_nr), static_cast<float>(own.smooth_dr),
                           own.squared};
  // Unblurred label maps have a fused op, which takes all the classes in one pass.
  if (inputs.has_label_maps() && !own.binary &&
      (own.scales.empty() || own.scales == std::vector{0.0}))
    return warped_overlap_loss(inputs.label_maps(), inputs.prediction().ddf, score);
  return over_scales(own, inputs, [&](const Tensor& truth, const Tensor& guess, const Taps& blur) {
    return own.binary ? overlap_loss(blurred(truth, blur, true), blurred(guess, blur, true), score)
                      : overlap_loss(truth, guess, score, blur);
  });
}

Tensor mismatch(const loss::CrossEntropy& own, LossInputs& inputs) {
  return over_scales(own, inputs, [&](const Tensor& truth, const Tensor& guess, const Taps& blur) {
    return cross_entropy(
        blurred(truth, blur, own.binary), blurred(guess, blur, own.binary),
        {static_cast<float>(own.background_weight), static_cast<float>(own.smooth)});
  });
}

Tensor mismatch(const loss::LabelSsd& own, LossInputs& inputs) {
  return over_scales(own, inputs, [](const Tensor& truth, const Tensor& guess, const Taps& blur) {
    return mean_squared_difference(filter(truth, blur), filter(guess, blur));
  });
}

Tensor mismatch(const loss::SegmentationDice&, const Tensor& truth, const Tensor& probabilities) {
  return overlap_loss(truth, probabilities, {});
}

/// Dice alone leaves some of many classes never predicted. The cross-entropy is summed over them.
Tensor mismatch(const loss::SegmentationSampled&, const Tensor& truth,
                const Tensor& probabilities) {
  // A class that the lattice misses then scores as right, if it is not predicted either.
  const Tensor dice =
      overlap_loss(truth, probabilities, {.smooth_numerator = 1, .smooth_denominator = 1});
  return add_weighted(dice, cross_entropy(truth, probabilities, {.background_weight = 0.5F}),
                      2 * static_cast<float>(truth.channels()));
}

/// Without the classes that a scan leaves undrawn. What is predicted of those then counts as
/// background, and costs nothing.
Tensor of_drawn_classes(const Tensor& probabilities, const Tensor& drawn) {
  if (!drawn) return probabilities;
  const Tensor kept = resize(drawn, probabilities.extent());
  Tensor out = multiply_constants(probabilities, kept);
  record(out, probabilities,
         [kept](const Tensor& gradient) { return multiply_constants(gradient, kept); });
  return out;
}

}  // namespace

Tensor evaluate_loss(const LabelLoss& chosen, LossInputs& inputs) {
  return std::visit([&](const auto& own) { return mismatch(own, inputs); }, chosen);
}

Tensor evaluate_loss(const SegmentationLoss& chosen, LossInputs& inputs) {
  const PairBatch& batch = inputs.batch();
  const LabelSetup& labels = inputs.data().labels;
  const auto of_pairs = [&](const Tensor& both, Tensor ScanBatch::*volume) {
    // Zero for a scan without a label.
    const auto of_side = [&](const ScanBatch& scans, const Tensor& probabilities) {
      const Tensor label =
          on_lattice(scans.*volume, (scans.*volume).extent(), probabilities.extent());
      const Tensor truth = labels.holds_indices ? one_hot(label, labels.classes) : label;
      const Tensor guess = of_drawn_classes(probabilities, scans.drawn);
      const auto loss = [&](const auto& own) { return mismatch(own, truth, guess); };
      return scale_samples(std::visit(loss, chosen), scans.has_label);
    };
    if (batch.is_mirrored) return of_side(batch.moving, both);
    const int pairs = batch.size();
    const Tensor moving = of_side(batch.moving, slice_samples(both, 0, pairs));
    return combine(moving, 0.5F, of_side(batch.fixed, slice_samples(both, pairs, pairs)), 0.5F);
  };
  const Prediction& prediction = inputs.prediction();
  if (holds_alternative<loss::SegmentationDice>(chosen))
    return of_pairs(prediction.segmentation, &ScanBatch::label);
  Tensor on_grid = of_pairs(prediction.sampled_segmentation, &ScanBatch::label);
  if (!prediction.patch_segmentation) return on_grid;
  return add(on_grid, of_pairs(prediction.patch_segmentation, &ScanBatch::patch_label));
}

}  // namespace voxwarp
