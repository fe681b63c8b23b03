#include "core/gpu/accelerator.h"

#include <algorithm>
#include <utility>

#include "core/gpu/small_kernel.h"

namespace voxwarp::gpu {

Accelerator::Accelerator() : Device(DeviceKind::gpu) {
  for (int family = 0; family < kTunedFamilies; ++family)
    set_tuned(static_cast<Tuned>(family), true);
}

void Accelerator::choose(Tuned family, bool is_tuned) {
  flush();
  set_tuned(family, is_tuned);
}

void Accelerator::queue_small(int kind, const Shape& domain, std::span<const std::byte> functor) {
  if (waiting_.count == SmallKernels::kMostEntries) flush();
  SmallKernels::Entry& entry = waiting_.entries[waiting_.count++];
  entry.kind = kind;
  entry.domain = domain;
  std::ranges::copy(functor, entry.functor);
}

void Accelerator::flush() {
  if (waiting_.count > 0) launch_blocks(*this, 1, RunSmallKernels{std::exchange(waiting_, {})});
}

void Accelerator::zero(void* destination, std::size_t bytes) {
  const ZeroWords kernel{static_cast<std::byte*>(destination), static_cast<Index>(bytes)};
  if (const Index words = divided_up(kernel.bytes, Index{8});
      words <= SmallKernels::kMostElements && runs(Tuned::small_kernels))
    return launch(*this, Shape::vector(static_cast<int>(words)), kernel);
  flush();
  fill_with_zeros(destination, bytes);
}

}  // namespace voxwarp::gpu
