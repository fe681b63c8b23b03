// train.loss.regularization: how rough the displacement field is.
#include "core/ops/losses/jacobian.h"
#include "core/ops/losses/smoothness.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

Loss read_bending(const Options&, const DataSetup&) {
  return [](LossInputs& in) { return bending_energy(in.prediction().ddf); };
}

Loss read_gradient(const Options& options, const DataSetup&) {
  const Norm norm = options.get("l1", false) ? Norm::l1 : Norm::squared;
  return [=](LossInputs& in) { return gradient_energy(in.prediction().ddf, norm); };
}

Loss read_diffusion(const Options&, const DataSetup&) {
  return [](LossInputs& in) { return diffusion_energy(in.prediction().ddf); };
}

Loss read_fold(const Options& options, const DataSetup&) {
  const auto margin = static_cast<float>(options.fraction("margin", 0.1));
  return [=](LossInputs& in) { return fold_penalty(in.prediction().ddf, margin); };
}

}  // namespace

const std::vector<LossEntry>& regularizers() {
  static const std::vector<LossEntry> table = {
      {"bending", read_bending},
      {"gradient", read_gradient},
      {"diffusion", read_diffusion},
      {"fold", read_fold},
  };
  return table;
}

}  // namespace voxwarp
