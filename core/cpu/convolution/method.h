// The ways in which a CPU convolves, all in float32, and the choice among them.
#pragma once

#include <memory>

#include "core/convolver.h"

namespace voxwarp::cpu {

/// The number after `winograd` is the side of a tile: F(2, 3) and F(4, 3).
enum class ConvolutionMethod { onednn, direct, winograd2, winograd4, fourier };
using MethodChoice = ConvolutionMethod (*)(const ConvolutionProblem& problem);

/// The fastest method by a count of its operations. It looks only at the shape of one sample, so
/// neither the clock, the processor, the threads nor the batch can change a result's rounding.
ConvolutionMethod choose_method(const ConvolutionProblem& problem);

/// A method that uses no transform, for the plain kernels and for dense layers.
ConvolutionMethod plain_method(const ConvolutionProblem& problem);

std::unique_ptr<Convolver> make_convolver(ConvolutionMethod method);
/// Hands each problem to the method that `choose` gives for it.
std::unique_ptr<Convolver> make_convolver(MethodChoice choose);

/// Direct convolution by oneDNN, for any shape.
std::unique_ptr<Convolver> make_onednn_convolver();

/// Convolution of any shape, with each row of the result as a sum of banded matrix products.
std::unique_ptr<Convolver> make_direct_convolver();

/// Convolution with a 3x3x3 window and stride 1 by Winograd's minimal filtering, with lines of
/// `side` points. With 4 a voxel takes 8 products in place of 27; with 6 it takes 3.4, but the
/// filters expand eightfold.
std::unique_ptr<Convolver> make_winograd_convolver(int side);

/// Convolution with stride 1 and a cubic window below 16, a tile at a time in Fourier's domain,
/// where it becomes one small matrix product over the channels for each frequency. With a window of
/// 7 a voxel takes 8.2 products in place of 343.
std::unique_ptr<Convolver> make_fourier_convolver();

}  // namespace voxwarp::cpu
