#pragma once

#include <memory>

#include "core/convolver.h"

namespace voxwarp::cpu {

enum class ConvolutionMethod { onednn, direct, winograd2, winograd4, fourier };

/// The fastest method by a count of its operations. It looks only at the shape of one sample, so
/// neither the clock, the processor, the threads nor the batch can change a result's rounding.
ConvolutionMethod choose_method(const ConvolutionProblem& problem);

/// One that uses no transform.
ConvolutionMethod plain_method(const ConvolutionProblem& problem);

std::unique_ptr<Convolver> make_convolver(ConvolutionMethod method);

}  // namespace voxwarp::cpu
