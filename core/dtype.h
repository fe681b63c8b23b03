#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "core/float16.h"

namespace voxwarp {

enum class DType { float32, float16, bfloat16, float64, int32, int64, uint8 };

std::size_t size_of(DType dtype);
std::string_view to_string(DType dtype);

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) return DType::float32;
  if constexpr (std::is_same_v<T, Float16>) return DType::float16;
  if constexpr (std::is_same_v<T, BFloat16>) return DType::bfloat16;
  if constexpr (std::is_same_v<T, double>) return DType::float64;
  if constexpr (std::is_same_v<T, std::int32_t>) return DType::int32;
  if constexpr (std::is_same_v<T, std::int64_t>) return DType::int64;
  if constexpr (std::is_same_v<T, std::uint8_t>) return DType::uint8;
}

[[noreturn]] void throw_not_an_activation_type(DType dtype);

/// Calls `body.operator()<T>()`, where T is the C++ type of activations stored as `dtype`.
template <class Body>
void with_activation_type(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::float32:
      return body.template operator()<float>();
    case DType::float16:
      return body.template operator()<Float16>();
    case DType::bfloat16:
      return body.template operator()<BFloat16>();
    default:
      throw_not_an_activation_type(dtype);
  }
}

/// How a network computes. Fields, statistics, losses and master weights are float32 in all four.
enum class Precision { float32, tf32, mixed_float16, mixed_bfloat16 };

std::string_view to_string(Precision precision);
DType activation_type(Precision precision);

}  // namespace voxwarp
