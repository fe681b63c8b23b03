#pragma once

#include <memory>

#include "core/convolver.h"

namespace voxwarp::cpu {

/// The number after `winograd` is the side of a tile: F(2, 3) and F(4, 3).
enum class ConvolutionMethod { onednn, direct, winograd2, winograd4, fourier };

/// The fastest method by a count of its operations. It looks only at the shape of one sample, so
/// neither the clock, the processor, the threads nor the batch can change a result's rounding.
ConvolutionMethod choose_method(const ConvolutionProblem& problem);

/// A method that uses no transform, for the plain kernels and for dense layers.
ConvolutionMethod plain_method(const ConvolutionProblem& problem);

std::unique_ptr<Convolver> make_convolver(ConvolutionMethod method);

}  // namespace voxwarp::cpu
