#include "core/dtype.h"

#include <array>

#include "core/error.h"

namespace voxwarp {
namespace {

struct DTypeFacts {
  std::string_view name;
  std::size_t bytes;
};

DTypeFacts facts_of(DType dtype) {
  constexpr std::array<DTypeFacts, 7> kFacts{{{"float32", 4},
                                              {"float16", 2},
                                              {"bfloat16", 2},
                                              {"float64", 8},
                                              {"int32", 4},
                                              {"int64", 8},
                                              {"uint8", 1}}};
  return kFacts.at(static_cast<std::size_t>(dtype));
}

}  // namespace

std::size_t size_of(DType dtype) { return facts_of(dtype).bytes; }

std::string_view to_string(DType dtype) { return facts_of(dtype).name; }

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
