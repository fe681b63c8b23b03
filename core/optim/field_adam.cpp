#include "core/optim/field_adam.h"

#include <cmath>
#include <utility>

#include "core/launch.h"
#include "core/optim/field_adam_kernel.h"

namespace voxwarp {

FieldAdam::FieldAdam(Tensor field, Tensor gradient, double momentum)
    : field_(std::move(field)),
      gradient_(std::move(gradient)),
      means_(Tensor::zeros(field_.device(), field_.shape())),
      squares_(Tensor::zeros(field_.device(), field_.shape().with_channels(1))),
      momentum_(momentum) {}

void FieldAdam::step(double step_size) {
  constexpr float kDecay = 0.99F;
  constexpr float kFloor = 0.25F;
  Device& device = field_.device();
  const Shape& voxels = squares_.shape();
  const Tensor sum =
      reduce(device, voxels, kernels::SumFieldSquares{gradient_.data(), kDecay, squares_.data()});
  // Both running means start at zero, which these make up for.
  ++steps_;
  const double rate =
      step_size * std::sqrt(1 - std::pow(kDecay, steps_)) / (1 - std::pow(momentum_, steps_));
  launch(device, voxels,
         kernels::MoveField{gradient_.data(), squares_.data(), sum.data<double>(),
                            kFloor / static_cast<float>(voxels.elements()),
                            static_cast<float>(momentum_), static_cast<float>(rate), means_.data(),
                            field_.data()});
}

}  // namespace voxwarp
