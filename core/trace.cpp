#include "core/trace.h"

#include "core/error.h"

namespace voxwarp {
namespace {

thread_local Trace* open_trace = nullptr;

}  // namespace

Trace::Trace() {
  expect(open_trace == nullptr, "trace: this thread has one already");
  open_trace = this;
}

Trace::~Trace() { open_trace = nullptr; }

Trace* Trace::current() { return open_trace; }

void Trace::add(Tensor& output, std::initializer_list<const Tensor*> inputs, traced::Op op) {
  Step step{std::move(op), {}, output.shape()};
  for (const Tensor* input : inputs) step.inputs.push_back(step_of(*input));
  output.traced_as_ = static_cast<int>(steps_.size());
  steps_.push_back(std::move(step));
}

int Trace::step_of(const Tensor& tensor) {
  expect(tensor.traced_as_ >= 0, "trace: a tensor of {} comes from an op that is not traced",
         to_string(tensor.shape()));
  return tensor.traced_as_;
}

}  // namespace voxwarp
