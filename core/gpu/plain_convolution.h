// What a library's convolutions are checked against, and replaced by if none is right.
#pragma once

#include "core/convolver.h"
#include "core/tensor.h"

namespace voxwarp::gpu {

/// Very slow.
void convolve_plainly(Pass pass, const ConvolutionProblem& problem,
                      const PerTensor<Tensor>& tensors);

/// The tensor that the pass writes, and noise in place of the two that it reads, which could be
/// zero. Those stay if there is no memory for that.
PerTensor<Tensor> with_noise(Pass pass, const PerTensor<Tensor>& tensors);

/// The largest error among some elements of a finished pass, each as a share of the root of its
/// terms' squares. It waits for the device.
double convolution_error(Pass pass, const ConvolutionProblem& problem,
                         const PerTensor<Tensor>& tensors);

/// What rounding can explain of that. In float32 it is less than TF32's own error.
double allowed_convolution_error(Pass pass, const ConvolutionProblem& problem, Precision precision);

}  // namespace voxwarp::gpu
