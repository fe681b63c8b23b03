// train.loss.regularization: how rough the displacement field is.
#include "core/ops/losses/jacobian.h"
#include "core/ops/losses/smoothness.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

Loss make(const loss::Bending&) {
  return [](LossInputs& in) { return bending_energy(in.prediction().ddf); };
}

Loss make(const loss::Gradient& own) {
  const Norm norm = own.l1 ? Norm::l1 : Norm::squared;
  return [=](LossInputs& in) { return gradient_energy(in.prediction().ddf, norm); };
}

Loss make(const loss::Diffusion&) {
  return [](LossInputs& in) { return diffusion_energy(in.prediction().ddf); };
}

Loss make(const loss::Fold& own) {
  const auto margin = static_cast<float>(own.margin);
  return [=](LossInputs& in) { return fold_penalty(in.prediction().ddf, margin); };
}

}  // namespace

Loss make_loss(const Regularization& chosen, const DataSetup&) {
  return std::visit([](const auto& own) { return make(own); }, chosen);
}

}  // namespace voxwarp
