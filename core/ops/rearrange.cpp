#include "core/ops/rearrange.h"

#include "core/error.h"
#include "core/gpu/kernels/copies_kernel.h"
#include "core/launch.h"
#include "core/ops/rearrange_kernel.h"
#include "core/profile.h"
#include "core/tape.h"
#include "core/trace.h"

namespace voxwarp {
namespace {

void copy_channels(const Tensor& source, int from, const Tensor& destination, int to, int count) {
  with_activation_type(source.dtype(), [&]<class T>() {
    launch(source.device(), source.shape().with_channels(count),
           kernels::CopyChannels<T>{source.data<T>() + from, source.channels(),
                                    destination.data<T>() + to, destination.channels(),
                                    source.elements() / source.channels() * count});
  });
}

/// Returns false, with nothing done, unless the device is tuned for it and the channels suit.
bool move_in_runs(const Tensor& whole, const Tensor& first, const Tensor& second, bool joins) {
  bool suits = whole.device().runs(Tuned::copies);
  with_activation_type(whole.dtype(), [&]<class T>() {
    using Run = kernels::ChannelRun<T>;
    suits = suits && Run::suits(first.channels(), first.data<T>(), whole.data<T>()) &&
            Run::suits(second.channels(), second.data<T>());
    if (!suits) return;
    const auto runs = [](const Tensor& x) {
      return static_cast<kernels::JoinOrSplitRuns::Run*>(x.raw());
    };
    gpu::launch(whole.device(), whole.shape().with_channels(whole.channels() / Run::kLength),
                kernels::JoinOrSplitRuns{runs(whole), runs(first), runs(second),
                                         first.channels() / Run::kLength,
                                         second.channels() / Run::kLength, joins});
  });
  return suits;
}

Tensor view_samples(const Tensor& x, int first, int count) {
  return x.view(first * x.shape().sample_elements(), x.shape().with_batch(count));
}

}  // namespace

Tensor join_channels(const Tensor& a, const Tensor& b) {
  const OpScope op("rearranging");
  const int first = a.channels();
  const int second = b.channels();
  expect_shape("join_channels: second part", b, a.shape().with_channels(second), a);
  Tensor out = a.like(a.shape().with_channels(first + second));
  if (!move_in_runs(out, a, b, true)) {
    copy_channels(a, 0, out, 0, first);
    copy_channels(b, 0, out, first, second);
  }
  trace(out, {&a, &b}, traced::JoinChannels{});
  const GradientSink to_a = sink_of(a);
  const GradientSink to_b = sink_of(b);
  record(out, to_a || to_b, [=](const Tensor& gradient) {
    if (to_a && to_b && gradient.device().runs(Tuned::copies)) {
      Tensor of_a = gradient.like(gradient.shape().with_channels(first));
      Tensor of_b = gradient.like(gradient.shape().with_channels(second));
      if (move_in_runs(gradient, of_a, of_b, false)) {
        to_a->add(std::move(of_a));
        return to_b->add(std::move(of_b));
      }
    }
    if (to_a) to_a->add(slice_channels(gradient, 0, first));
    if (to_b) to_b->add(slice_channels(gradient, first, second));
  });
  return out;
}

Tensor slice_channels(const Tensor& x, int first, int count) {
  const OpScope op("rearranging");
  expect(first >= 0 && first + count <= x.channels(), "slice_channels: beyond {}", x.channels());
  Tensor out = x.like(x.shape().with_channels(count));
  copy_channels(x, first, out, 0, count);
  record(out, x, [=, whole = x.shape()](const Tensor& out_gradient) {
    Tensor gradient = Tensor::zeros(out_gradient.device(), whole, out_gradient.dtype());
    copy_channels(out_gradient, 0, gradient, first, count);
    return gradient;
  });
  return out;
}

Tensor sum_channel_halves(const Tensor& x) {
  const OpScope op("rearranging");
  expect(x.channels() % 2 == 0, "sum_channel_halves: {} channels is odd", x.channels());
  Tensor out = x.like(x.shape().with_channels(x.channels() / 2));
  with_activation_type(x.dtype(), [&]<class T>() {
    launch(x.device(), out.shape(),
           kernels::SumChannelHalves<T>{x.data<T>(), out.channels(), out.data<T>()});
  });
  trace(out, {&x}, traced::SumChannelHalves{});
  record(out, x, [=](const Tensor& gradient) { return join_channels(gradient, gradient); });
  return out;
}

Tensor join_samples(const Tensor& a, const Tensor& b) {
  const OpScope op("rearranging");
  const int first = a.batch();
  const int second = b.batch();
  Tensor out = a.like(a.shape().with_batch(first + second));
  view_samples(out, 0, first).copy_from(a);
  view_samples(out, first, second).copy_from(b);
  trace(out, {&a, &b}, traced::JoinSamples{});
  const GradientSink to_a = sink_of(a);
  const GradientSink to_b = sink_of(b);
  record(out, to_a || to_b, [=](const Tensor& gradient) {
    if (to_a) to_a->add(view_samples(gradient, 0, first));
    if (to_b) to_b->add(view_samples(gradient, first, second));
  });
  return out;
}

Tensor slice_samples(const Tensor& x, int first, int count) {
  const OpScope op("rearranging");
  Tensor out = view_samples(x, first, count);
  trace(out, {&x}, traced::SliceSamples{first});
  const GradientSink to_x = sink_of(x);
  record(out, !!to_x, [=, samples = x.batch()](Tensor gradient) {
    to_x->add_to_samples(first, samples, std::move(gradient));
  });
  return out;
}

Tensor swap_sample_halves(const Tensor& x) {
  const OpScope op("rearranging");
  expect(x.batch() % 2 == 0, "swap_sample_halves: {} samples is odd", x.batch());
  const int half = x.batch() / 2;
  Tensor out = join_samples(view_samples(x, half, half), view_samples(x, 0, half));
  record(out, x, [=](const Tensor& gradient) { return swap_sample_halves(gradient); });
  return out;
}

}  // namespace voxwarp
