// Arithmetic on denormals is many times slower, and blurred labels and late gradients are full of
// them. The mode belongs to a thread, which may be a host program's, so it must be put back.
#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace voxwarp::cpu {

/// As bits of MXCSR: flushing makes denormal results zero, and reads denormal operands as zero.
enum class Denormals : unsigned { kept = 0, flushed = 0x8040 };

/// Sets the calling thread's mode, and returns the one that it had.
inline Denormals exchange_mode(Denormals mode) {
#ifdef __x86_64__
  constexpr auto kBits = static_cast<unsigned>(Denormals::flushed);
  const unsigned before = _mm_getcsr();
  _mm_setcsr((before & ~kBits) | static_cast<unsigned>(mode));
  mode = static_cast<Denormals>(before & kBits);
#endif
  return mode;
}

}  // namespace voxwarp::cpu
