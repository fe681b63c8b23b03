#include "tests/cuda_double/strided_convolution.h"

#include <thread>

#include "core/cpu/cpu_device.h"
#include "core/tensor.h"
#include "tests/cuda_double/simulation.h"

namespace voxwarp::simulated {
namespace {

/// Calls visit(stored element, its offset in a dense tensor with channels last).
template <class Visit>
void for_each_element(const StridedTensor& tensor, const Visit& visit) {
  const std::vector<std::int64_t>& size = tensor.sizes;
  const std::vector<std::int64_t>& step = tensor.strides;
  with_activation_type(tensor.dtype, [&]<class T>() {
    Index dense = 0;
    for (Index row = 0; row < size[0] * size[2] * size[3]; ++row) {
      T* first = reinterpret_cast<T*>(tensor.data) + row / size[3] / size[2] * step[0] +
                 row / size[3] % size[2] * step[2] + row % size[3] * step[3];
      for (Index w = 0; w < size[4]; ++w) {
        for (Index c = 0; c < size[1]; ++c) visit(first[w * step[4] + c * step[1]], dense++);
      }
    }
  });
}

/// Keeps 10 bits of the fraction.
float to_tf32(float value) {
  return value != value ? value : float_from_bits((bits_of(value) + 0x1000U) & 0xffffe000U);
}

void convolve_here(int pass, const ConvolutionProblem& problem,
                   const std::array<StridedTensor, 3>& tensors, bool rounds_to_tf32) {
  static Device& cpu = *open_cpu({.threads = 1}).release();
  cpu.make_current();
  const int written = kWrittenBy.at(pass);
  std::array<Tensor, 3> dense;
  for (int at = 0; at < 3; ++at) {
    dense[at] = Tensor::uninitialised(cpu, tensors[at].shape());
    if (at == written) continue;
    for_each_element(tensors[at], [&, values = dense[at].data()](auto stored, Index offset) {
      const auto value = static_cast<float>(stored);
      values[offset] = rounds_to_tf32 ? to_tf32(value) : value;
    });
  }
  if (pass == 0) cpu.convolver().forward(problem, dense[0], dense[1], dense[2]);
  if (pass == 1) cpu.convolver().data_gradient(problem, dense[2], dense[1], dense[0]);
  if (pass == 2) cpu.convolver().weight_gradient(problem, dense[0], dense[2], dense[1]);
  const bool is_wrong =
      settings().fault == Fault::wrong_16_bits && tensors[written].dtype != DType::float32;
  for_each_element(tensors[written],
                   [&, values = dense[written].data()]<class T>(T& stored, Index offset) {
                     stored = static_cast<T>(values[offset] * (is_wrong ? 1.1F : 1));
                   });
}

}  // namespace

Shape StridedTensor::shape() const {
  const auto size = [this](int axis) { return static_cast<int>(sizes.at(axis)); };
  return {size(0), {size(4), size(3), size(2)}, size(1)};
}

std::size_t StridedTensor::bytes() const {
  std::size_t last = 0;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) last += (sizes[axis] - 1) * strides[axis];
  return (last + 1) * size_of(dtype);
}

void convolve(int pass, ConvolutionProblem problem, const std::array<StridedTensor, 3>& tensors,
              bool rounds_to_tf32) {
  problem.dtype = DType::float32;
  // On a thread of its own, as a CPU device changes the settings of the thread that uses it.
  std::thread([&] { convolve_here(pass, problem, tensors, rounds_to_tf32); }).join();
}

}  // namespace voxwarp::simulated
