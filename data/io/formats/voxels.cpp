#include "data/io/formats/voxels.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <variant>

#include "core/error.h"
#include "data/io/limits.h"

namespace voxwarp {
namespace {

static_assert(std::endian::native == std::endian::little, "files are written as memory holds them");

constexpr Index kValuesPerBlock = 1 << 17;

using AnyNumber =
    std::variant<std::uint8_t, std::int8_t, std::uint16_t, std::int16_t, std::uint32_t,
                 std::int32_t, std::uint64_t, std::int64_t, float, double>;

// Calls `body` with a zero of the C++ type.
template <class Body>
auto with_type(NumberType type, const Body& body) {
  // In the order of NumberType.
  static constexpr std::array<AnyNumber, 10> kZeros = {
      std::uint8_t{}, std::int8_t{},   std::uint16_t{}, std::int16_t{}, std::uint32_t{},
      std::int32_t{}, std::uint64_t{}, std::int64_t{},  float{},        double{}};
  return std::visit(body, kZeros[static_cast<int>(type)]);
}

template <class Number>
void decode_as(const char* bytes, const Encoding& encoding, std::span<float> values) {
  const bool is_swapped = encoding.order != std::endian::native;
  const double slope = encoding.slope;
  const double intercept = encoding.intercept;
  for (float& value : values) {
    std::array<char, sizeof(Number)> stored;
    std::memcpy(stored.data(), bytes, sizeof(Number));
    bytes += sizeof(Number);
    const auto number = std::bit_cast<Number>(stored);
    std::ranges::reverse(stored);
    const Number swapped = is_swapped ? std::bit_cast<Number>(stored) : number;
    value = static_cast<float>(slope * static_cast<double>(swapped) + intercept);
  }
}

}  // namespace

int size_of(NumberType type) {
  return with_type(type, [](auto zero) { return static_cast<int>(sizeof zero); });
}

void decode(const char* bytes, const Encoding& encoding, std::span<float> values) {
  with_type(encoding.type, [&](auto zero) { decode_as<decltype(zero)>(bytes, encoding, values); });
}

Image volume_of_sizes(const std::string& name, std::vector<Index> sizes) {
  const std::string shape = fmt::format("{}", fmt::join(sizes, "x"));
  if (std::ranges::any_of(sizes, [](Index size) { return size < 1; })) {
    throw InputError("{} is empty or damaged: its header gives it a size of {}", name, shape);
  }
  if (sizes.size() < 4) sizes.resize(4, 1);
  double values = 1;
  double channels = 1;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    values *= static_cast<double>(sizes[axis]);
    if (axis >= 3) channels *= static_cast<double>(sizes[axis]);
  }
  if (values > kMostValues || channels > kLongestAxis || std::ranges::max(sizes) > kLongestAxis) {
    throw InputError(
        "{} is too large: its header gives it a size of {}\n"
        "  the limits are {} along an axis and {} values in all; crop or downsample it",
        name, shape, kLongestAxis, kMostValues);
  }
  Image volume;
  for (int axis = 0; axis < 3; ++axis) volume.grid.extent[axis] = static_cast<int>(sizes[axis]);
  volume.channels = static_cast<int>(channels);
  return volume;
}

void interleave_planes(Image& volume, int planes) {
  if (planes == 1) return;
  const Index voxels = volume.extent().voxels();
  const int depth = volume.channels / planes;
  std::vector<float> values(volume.values.size());
  auto next = values.begin();
  for (Index n = 0; n < voxels; ++n) {
    for (int plane = 0; plane < planes; ++plane) {
      for (int c = 0; c < depth; ++c) *next++ = volume.values[(plane * voxels + n) * depth + c];
    }
  }
  volume.values = std::move(values);
}

void read_planes(InputFile& file, const Encoding& encoding, Image& volume) {
  const Index count = value_count(volume);
  const int width = size_of(encoding.type);
  if (count * width > file.most_bytes() - file.position()) refuse_cut_short(file.path());
  std::vector<float>& planes = volume.values;
  planes.reserve(count);
  std::vector<char> bytes;
  for (Index first = 0; first < count; first += kValuesPerBlock) {
    const Index block = std::min(kValuesPerBlock, count - first);
    bytes.resize(block * width);
    file.read(bytes);
    planes.resize(first + block);
    decode(bytes.data(), encoding, std::span(planes).subspan(first));
  }
  file.verify();
  interleave_planes(volume, volume.channels);
}

Blocks encode(const Image& volume, NumberType type, bool as_planes) {
  const Index planes = as_planes ? volume.channels : 1;
  const Index plane_values = value_count(volume) / planes;
  const Index plane_blocks = (plane_values + kValuesPerBlock - 1) / kValuesPerBlock;
  const auto make = [=, &volume](Index block) {
    const Index first = block % plane_blocks * kValuesPerBlock;
    const Index count = std::min(kValuesPerBlock, plane_values - first);
    const float* const values = &volume.values[first * planes + block / plane_blocks];
    std::string bytes(count * size_of(type), '\0');
    with_type(type, [=, out = bytes.data()](auto number) {
      for (Index n = 0; n < count; ++n) {
        number = static_cast<decltype(number)>(values[n * planes]);
        std::memcpy(out + n * sizeof number, &number, sizeof number);
      }
    });
    return bytes;
  };
  return {planes * plane_blocks, make};
}

}  // namespace voxwarp
