#include "core/dtype.h"

#include <array>

#include "core/error.h"

namespace voxwarp {

std::size_t size_of(DType dtype) {
  constexpr std::array<std::size_t, 7> kBytes{4, 2, 2, 8, 4, 8, 1};
  return kBytes.at(static_cast<std::size_t>(dtype));
}

std::string_view to_string(DType dtype) {
  constexpr std::array kNames{"float32", "float16", "bfloat16", "float64",
                              "int32",   "int64",   "uint8"};
  return kNames.at(static_cast<std::size_t>(dtype));
}

void throw_not_an_activation_type(DType dtype) {
  throw std::logic_error(
      fmt::format("expected float32, float16 or bfloat16, got {}", to_string(dtype)));
}

std::string_view to_string(Precision precision) {
  constexpr std::array<std::string_view, 4> kNames{"float32", "tf32", "mixed_float16",
                                                   "mixed_bfloat16"};
  return kNames.at(static_cast<std::size_t>(precision));
}

DType activation_type(Precision precision) {
  if (precision == Precision::mixed_float16) return DType::float16;
  if (precision == Precision::mixed_bfloat16) return DType::bfloat16;
  return DType::float32;
}

}  // namespace voxwarp
