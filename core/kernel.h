// What a kernel is. Its arithmetic is written once, in a header named *_kernel.h, as a trivially
// copyable functor that uses no barrier and may visit its domain in any order:
//
//   void operator()(Index element) const    needs only its place in memory
//   void operator()(const Site& at) const   needs its coordinates
//   Sums<N> operator()(const Site&) const   a reduction: N terms to add up over the voxels
//
// A kernel that is bound by memory may list its streams in `with_streams`, so that a GPU moves them
// by vector loads and stores. These are all the arrays that it indexes by its own element. Each is
// either const, or always written and never read; a null one is left out.
//
// A kernel whose threads work together is of another kind: see core/gpu/block.h.
//
// The header ends by naming each functor in one of the macros below. They only check its type,
// except in the generated files that instantiate a GPU launcher for each: see cmake/Layers.cmake.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/float16.h"
#include "core/host_device.h"
#include "core/shape.h"

namespace voxwarp {

class Device;

/// One element of a kernel's domain.
struct Site {
  Index element;  ///< Its offset in a tensor of the domain's shape.
  Index voxel;    ///< Its voxel's offset in a one-channel tensor, counted across the samples.
  int n, i, j, k, c;

  VOXWARP_HD int along(int axis) const { return axis == 0 ? i : axis == 1 ? j : k; }

  VOXWARP_HD static Site of(const Shape& domain, Index offset) {
    const Index at_voxel = offset / domain.channels;
    const Index row = at_voxel / domain.extent.i;
    const Index plane = row / domain.extent.j;
    return {offset,
            at_voxel,
            static_cast<int>(plane / domain.extent.k),
            static_cast<int>(at_voxel % domain.extent.i),
            static_cast<int>(row % domain.extent.j),
            static_cast<int>(plane % domain.extent.k),
            static_cast<int>(offset % domain.channels)};
  }
};

/// A GPU adds the terms of a block in their own type, and the CPU all of them in double.
template <int N, class Real = float>
struct Sums {
  using Term = Real;
  static constexpr int kCount = N;
  Real term[N];
};

template <class Kernel>
inline constexpr bool kIsElementwise = std::is_invocable_v<const Kernel&, Index>;

template <class Kernel>
using SumsOf = std::invoke_result_t<const Kernel&, const Site&>;

/// The only way for two sites to write to one place. Integer addition is associative, so the total
/// does not depend on the order of arrival, as a sum of floats would.
VOXWARP_HD inline void add_atomically(std::int64_t* total, std::int64_t amount) {
#ifdef __CUDA_ARCH__
  atomicAdd(reinterpret_cast<unsigned long long*>(total), static_cast<unsigned long long>(amount));
#else
  __atomic_fetch_add(total, amount, __ATOMIC_RELAXED);
#endif
}

namespace gpu {

// Defined by the GPU back end that the program links; core/launch.h has their contracts.
template <class Kernel>
void launch(Device& device, const Shape& domain, const Kernel& kernel);
template <class Kernel>
void reduce(Device& device, const Shape& domain, const Kernel& kernel, double* sums);
template <class Kernel>
void launch_blocks(Device& device, Index blocks, const Kernel& kernel);

}  // namespace gpu
}  // namespace voxwarp

// What a kernel's declaration becomes. Only the generated files change this choice.
#define VOXWARP_DECLARE_KERNEL VOXWARP_CHECK_KERNEL
#define VOXWARP_CHECK_KERNEL(signature, ...) \
  static_assert(std::is_trivially_copyable_v<__VA_ARGS__>)
#define VOXWARP_INSTANTIATE_KERNEL(signature, ...) template void gpu::signature

#define VOXWARP_KERNEL(...) \
  VOXWARP_DECLARE_KERNEL(launch(Device&, const Shape&, const __VA_ARGS__&), __VA_ARGS__)
#define VOXWARP_REDUCTION(...) \
  VOXWARP_DECLARE_KERNEL(reduce(Device&, const Shape&, const __VA_ARGS__&, double*), __VA_ARGS__)
#define VOXWARP_BLOCK_KERNEL(...) \
  VOXWARP_DECLARE_KERNEL(launch_blocks(Device&, Index, const __VA_ARGS__&), __VA_ARGS__)

/// For a functor template over the type of the activations.
#define VOXWARP_FOR_ACTIVATION_TYPES(DECLARE, Kernel) \
  DECLARE(Kernel<float>);                             \
  DECLARE(Kernel<Float16>);                           \
  DECLARE(Kernel<BFloat16>)
