// The two 16-bit storage types. Arithmetic is always done in float; storing rounds to nearest even.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

#include "core/host_device.h"

namespace voxwarp {

VOXWARP_HD inline std::uint32_t bits_of(float value) {
  std::uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

VOXWARP_HD inline float float_from_bits(std::uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/// IEEE 754 binary16: 5 exponent bits, 10 fraction bits.
class Float16 {
 public:
  Float16() = default;

  VOXWARP_HD explicit Float16(float value) {
#ifdef __CUDA_ARCH__
    bits_ = __half_as_ushort(__float2half_rn(value));
#else
    const std::uint32_t magnitude = bits_of(value) & 0x7fffffffU;
    std::uint32_t half = 0;
    if (magnitude > 0x7f800000U) {
      half = 0x7e00U;
    } else if (magnitude >= bits_of(65520.0F)) {
      half = 0x7c00U;
    } else if (magnitude < bits_of(0x1p-14F)) {
      // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the addition rounds for us.
      half = bits_of(float_from_bits(magnitude) + 0.5F) - bits_of(0.5F);
    } else {
      half = (magnitude - kExponentShift + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    }
    bits_ = static_cast<std::uint16_t>(half | ((bits_of(value) >> 16) & 0x8000U));
#endif
  }

  VOXWARP_HD explicit operator float() const {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(bits_));
#else
    const std::uint32_t half = bits_ & 0x7fffU;
    const std::uint32_t magnitude = half >= 0x7c00U  ? 0x7f800000U | (half << 13)
                                    : half < 0x0400U ? bits_of(static_cast<float>(half) * 0x1p-24F)
                                                     : (half << 13) + kExponentShift;
    return float_from_bits(magnitude | ((bits_ & 0x8000U) << 16));
#endif
  }

 private:
  static constexpr std::uint32_t kExponentShift = (127U - 15U) << 23;
  std::uint16_t bits_;
};

/// The upper half of a float: its range, with 7 fraction bits.
class BFloat16 {
 public:
  BFloat16() = default;

  VOXWARP_HD explicit BFloat16(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    bits_ = __bfloat16_as_ushort(__float2bfloat16_rn(value));
#else
    const std::uint32_t bits = bits_of(value);
    const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
    bits_ =
        static_cast<std::uint16_t>(is_nan ? 0x7fc0U : (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
#endif
  }

  VOXWARP_HD explicit operator float() const { return float_from_bits(std::uint32_t{bits_} << 16); }

 private:
  std::uint16_t bits_;
};

}  // namespace voxwarp
