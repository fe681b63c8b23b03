#include "core/optim/quasi_newton.h"

#include <utility>

#include "core/error.h"
#include "core/launch.h"
#include "core/optim/quasi_newton_kernel.h"

namespace voxwarp {

using kernels::QuasiNewtonState;

QuasiNewton::QuasiNewton(Tensor parameters, Tensor gradient, double first_step, double least_step)
    : parameters_(std::move(parameters)),
      gradient_(std::move(gradient)),
      state_(Tensor::zeros(parameters_.device(),
                           Shape::vector(sizeof(QuasiNewtonState) / sizeof(double)),
                           DType::float64)),
      first_step_(first_step),
      least_step_(least_step) {
  expect(parameters_.elements() <= QuasiNewtonState::kMost, "BFGS: {} parameters",
         parameters_.elements());
}

void QuasiNewton::step() {
  launch(state_.device(), Shape::vector(1),
         kernels::QuasiNewtonStep{static_cast<int>(parameters_.elements()), first_step_,
                                  least_step_, parameters_.data(), gradient_.data(),
                                  static_cast<QuasiNewtonState*>(state_.raw())});
}

bool QuasiNewton::has_converged() const {
  return state_.view(0, Shape::vector(1)).to_host<double>()[0] != 0;
}

}  // namespace voxwarp
