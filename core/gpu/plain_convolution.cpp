#include "core/gpu/plain_convolution.h"

#include <algorithm>
#include <cmath>

#include "core/gpu/plain_convolution_kernel.h"
#include "core/memory_pool.h"

namespace voxwarp::gpu {
namespace {

std::size_t written_by(Pass pass) {
  return pass == Pass::forward ? 2 : pass == Pass::data_gradient ? 0 : 1;
}

Shape terms_of(Pass pass, const ConvolutionProblem& problem) {
  if (pass == Pass::weight_gradient) return problem.output.with_channels(1);
  return {1, problem.window, (pass == Pass::forward ? problem.input : problem.output).channels};
}

template <class T>
ConvolutionTerms<T> view_of(Pass pass, const ConvolutionProblem& problem,
                            const PerTensor<Tensor>& tensors) {
  const Tensor& result = tensors[written_by(pass)];
  return {pass,
          problem.input,
          problem.weights(),
          problem.output,
          problem.stride,
          problem.pad_before,
          result.shape(),
          terms_of(pass, problem),
          tensors[0].data<T>(),
          tensors[1].data<T>(),
          tensors[2].data<T>(),
          result.data<T>()};
}

}  // namespace

void convolve_plainly(Pass pass, const ConvolutionProblem& problem,
                      const PerTensor<Tensor>& tensors) {
  with_activation_type(problem.dtype, [&]<class T>() {
    const PlainConvolution<T> kernel{view_of<T>(pass, problem, tensors)};
    launch(tensors[0].device(), kernel.of.written, kernel);
  });
}

PerTensor<Tensor> with_noise(Pass pass, const PerTensor<Tensor>& tensors) try {
  PerTensor<Tensor> noisy = tensors;
  for (std::uint32_t at = 0; at < noisy.size(); ++at) {
    if (at == written_by(pass)) continue;
    const Tensor& noise = noisy[at] = tensors[at].like();
    with_activation_type(noise.dtype(), [&]<class T>() {
      launch(noise.device(), noise.shape(),
             FillWithNoise<T>{0x68e31da4U * (at + 1), noise.data<T>()});
    });
  }
  return noisy;
} catch (const OutOfMemory&) {
  return tensors;
}

double convolution_error(Pass pass, const ConvolutionProblem& problem,
                         const PerTensor<Tensor>& tensors) {
  const Tensor& result = tensors[written_by(pass)];
  // Each element of a weight gradient sums over the whole volume.
  const auto picks = static_cast<int>(
      std::clamp<Index>(result.elements() / 256, 16, pass == Pass::weight_gradient ? 64 : 2048));
  const Tensor sums =
      Tensor::uninitialised(result.device(), Shape::per_sample(picks, 2), DType::float64);
  with_activation_type(problem.dtype, [&]<class T>() {
    const Shape domain{picks, {static_cast<int>(terms_of(pass, problem).elements()), 1, 1}, 1};
    reduce(result.device(), domain, SumPickedTerms<T>{view_of<T>(pass, problem, tensors)},
           sums.data<double>());
  });
  const std::vector<double> found = sums.to_host<double>();
  // Less than this is lost to a type's range, or to the terms' padding, rather than to its
  // precision.
  constexpr double kLeastScale = 0.01;
  double worst = 0;
  for (std::size_t at = 0; at < found.size(); at += 2) {
    const double error = std::abs(found[at]) / std::max(std::sqrt(found[at + 1]), kLeastScale);
    worst = std::isnan(error) ? HUGE_VAL : std::max(worst, error);
  }
  return worst;
}

double allowed_convolution_error(Pass pass, const ConvolutionProblem& problem,
                                 Precision precision) {
  const auto terms = static_cast<double>(terms_of(pass, problem).elements());
  if (precision == Precision::float32 && problem.dtype == DType::float32)
    return 1e-4 + 2e-7 * std::sqrt(terms);
  // Tensor cores truncate their sums, an error that grows with the terms. A wrong engine's is
  // near 1.
  return (problem.dtype == DType::bfloat16 ? 4e-2 : 2e-2) + std::min(0.2, 1e-8 * terms);
}

}  // namespace voxwarp::gpu
