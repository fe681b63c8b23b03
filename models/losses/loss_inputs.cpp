#include "models/losses/loss.h"

#include "core/ops/arithmetic.h"
#include "core/ops/losses/mean.h"
#include "core/ops/warp.h"

namespace voxwarp {

const Tensor& LossInputs::warped_image() {
  if (!warped_image_) warped_image_ = warp(batch_.moving.image, prediction_.ddf, Outside::zero);
  return warped_image_;
}

const Tensor& LossInputs::mask() {
  if (mask_ || !batch_.fixed.mask) return mask_;
  if (!batch_.moving.mask) return batch_.fixed.mask;
  // A voxel counts only if its interpolation uses no moving voxel that is excluded or outside.
  const Tensor carried = warp(batch_.moving.mask, prediction_.ddf.detached(), Outside::zero);
  mask_ = multiply_constants(batch_.fixed.mask, indicator(carried, 0.99999F, 2));
  return mask_;
}

const Tensor& LossInputs::has_both_labels() {
  if (!has_both_labels_) {
    has_both_labels_ = multiply_constants(batch_.moving.has_label, batch_.fixed.has_label);
  }
  return has_both_labels_;
}

const Tensor& LossInputs::predicted_label() {
  if (prediction_.label) return prediction_.label;
  if (!predicted_label_) {
    predicted_label_ = warp(batch_.moving.label, prediction_.ddf, Outside::zero);
  }
  return predicted_label_;
}

Tensor LossInputs::compare_labels(const MaskLoss& loss) {
  if (!has_label_maps()) return loss(batch_.fixed.label, predicted_label());
  return mean_term_by_term(
      prediction_.ddf, data_.labels.classes, [&](const Tensor& ddf, int index) {
        const auto label = static_cast<float>(index + 1);
        const Tensor warped =
            warp(indicator(batch_.moving.label, label, label), ddf, Outside::zero);
        return loss(indicator(batch_.fixed.label, label, label), warped);
      });
}

}  // namespace voxwarp
