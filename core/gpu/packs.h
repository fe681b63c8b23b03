// Vector loads and stores for the kernels that list their streams (see core/kernel.h). A thread
// holds a few neighbouring elements of each stream in registers, and runs the unchanged functor on
// those. With one 16-bit element for each thread, too few bytes are in flight to fill the bus.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/kernel.h"

namespace voxwarp::gpu {

constexpr int kPackWidth = 4;

template <class T>
struct alignas(kPackWidth * sizeof(T)) Pack {
  T values[kPackWidth];
};

/// While it lives, a stream's pointer leads to a copy of the pack that starts at `first`.
template <class T>
class HeldPack {
 public:
  VOXWARP_HD HeldPack(T*& stream, Index first) : home_(reinterpret_cast<Home*>(stream + first)) {
    if constexpr (std::is_const_v<T>) held_ = *home_;
    stream = held_.values;
  }
  HeldPack(const HeldPack&) = delete;
  HeldPack& operator=(const HeldPack&) = delete;
  VOXWARP_HD ~HeldPack() {
    if constexpr (!std::is_const_v<T>) *home_ = held_;
  }

 private:
  using Held = Pack<std::remove_const_t<T>>;
  using Home = std::conditional_t<std::is_const_v<T>, const Held, Held>;

  Home* home_;
  Held held_{};
};

struct AreAligned {
  template <class... T>
  VOXWARP_HD bool operator()(T*... streams) const {
    return ((reinterpret_cast<std::uintptr_t>(streams) % alignof(Pack<T>) == 0) && ...);
  }
};

template <class Kernel>
concept ListsStreams = requires(Kernel kernel) {
  kernel.with_streams(AreAligned{});
};

/// A pack must not span two voxels if the kernel looks at its site.
template <ListsStreams Kernel>
bool has_whole_packs(const Shape& domain) {
  return (kIsElementwise<Kernel> ? domain.elements() : domain.channels) % kPackWidth == 0;
}

template <class Kernel>
bool has_aligned_streams(Kernel kernel) {
  if constexpr (ListsStreams<Kernel>) return kernel.with_streams(AreAligned{});
  return false;
}

/// Calls `visit(kernel, element, place)` for each place among the Width elements from `first` on.
/// That kernel finds the element under that number.
template <int Width, class Kernel, class Visit>
VOXWARP_HD void visit_pack(const Kernel& kernel, Index first, const Visit& visit) {
  if constexpr (Width == 1) {
    visit(kernel, first, 0);
  } else {
    Kernel own = kernel;
    const auto visit_all = [&] {
      for (int place = 0; place < Width; ++place) visit(own, Index{place}, place);
    };
    // The temporaries last until the end of the whole expression.
    own.with_streams([&]<class... T>(T*&... streams) {
      (static_cast<void>(HeldPack<T>(streams, first)), ..., visit_all());
    });
  }
}

}  // namespace voxwarp::gpu
