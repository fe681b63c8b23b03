#pragma once

#include <string>

#include "core/convolver.h"
#include "core/device.h"

namespace voxwarp::test {

/// Padded so that the output has the input's extent divided by the stride, rounded up.
ConvolutionProblem same_padded(int batch, Extent extent, int in, int out, int window,
                               int stride = 1);

std::string describe(const ConvolutionProblem& problem);

/// Checks all three operations on random values against the definition, summed in double.
void expect_matches_definition(Device& device, Convolver& convolver,
                               const ConvolutionProblem& problem);

}  // namespace voxwarp::test
