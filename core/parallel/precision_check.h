#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/cuda/gpu.h"

namespace voxwarp {

/// "A100, compute capability 8.0 (x4); T4, compute capability 7.5"
std::string describe_cards(const std::vector<gpu::Card>& cards);

inline constexpr std::array kPrecisions{Precision::float32, Precision::tf32,
                                        Precision::mixed_float16, Precision::mixed_bfloat16};

enum class Suitability { fast, slow, impossible };

Suitability suitability(const gpu::Card& card, Precision precision);

/// The precision to use on these cards, or on the CPU if there are none. Warns, once, if the one
/// that was asked for will gain nothing, and throws InputError if it cannot work. `fault`
/// is gpu::tf32_fault().
Precision choose_precision(std::optional<Precision> wanted, const std::vector<gpu::Card>& cards,
                           const std::string& fault = {});

}  // namespace voxwarp
