#include "core/tape.h"

#include "core/ops/arithmetic.h"
#include "core/profile.h"

namespace voxwarp {
namespace {

thread_local Tape* newest_tape = nullptr;

}  // namespace

void GradientSlot::add(Tensor gradient) {
  if (!sum_) {
    sum_ = std::move(gradient);
    return;
  }
  Tensor total = in_place_ || sum_.is_sole_owner() ? sum_ : reuse(gradient);
  add_into(total, sum_, gradient);
  sum_ = std::move(total);
}

Tape::Tape() : outer_(std::exchange(newest_tape, this)) {}

Tape::~Tape() { newest_tape = outer_; }

Tape* Tape::current() { return newest_tape; }

void Tape::append(Tensor& output, Backward backward) {
  output.set_gradient_slot(std::make_shared<GradientSlot>());
  entries_.push_back({output.gradient_slot(), std::move(backward), OpScope::current()});
}

void Tape::backward(const Tensor& output, Tensor seed) {
  expect_shape("backward: seed", seed, output.shape(), output);
  backward(output.gradient_slot(), std::move(seed));
}

void Tape::backward(const GradientSink& output, Tensor seed) {
  if (output) output->add(std::move(seed));
  while (!entries_.empty()) {
    const Entry entry = std::move(entries_.back());
    entries_.pop_back();
    entry.output->recompute = nullptr;
    const OpScope op(entry.op, OpScope::Direction::backward);
    if (Tensor gradient = entry.output->take()) entry.backward(std::move(gradient));
  }
}

Tensor with_gradient(const Tensor& values) {
  Tensor leaf = values;
  leaf.set_gradient_slot(std::make_shared<GradientSlot>());
  return leaf;
}

}  // namespace voxwarp
