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
  const bool keeps_ids = encoding.ids != nullptr && slope == 1 && intercept == 0;
  for (float& value : values) {
    std::array<char, sizeof(Number)> stored;
    std::memcpy(stored.data(), bytes, sizeof(Number));
    bytes += sizeof(Number);
    const auto number = std::bit_cast<Number>(stored);
    std::ranges::reverse(stored);
    const Number swapped = is_swapped ? std::bit_cast<Number>(stored) : number;
    value = static_cast<float>(slope * static_cast<double>(swapped) + intercept);
    if constexpr (sizeof(Number) >= sizeof(float)) {
      const double size = std::abs(static_cast<double>(swapped));
      if (keeps_ids && size > kLargestLabelId && size < 0x1p63)
        value = encoding.ids->stand_in(static_cast<LabelId>(swapped));
    }
  }
}

}  // namespace

float LargeIds::stand_in(LabelId id) {
  // Floats lie four apart here, and no id keeps a value so large.
  const float next = 2 * kLargestLabelId + 4 * static_cast<float>(stand_ins_.size());
  return overflows() ? next : stand_ins_.try_emplace(id, next).first->second;
}

bool LargeIds::overflows() const { return stand_ins_.size() > kMostLabelIds; }

void LargeIds::renumber(Image& label) const {
  if (stand_ins_.empty()) return;
  std::map<LabelId, float> values = stand_ins_;
  for (const float value : label.values) {
    if (value != 0 && std::abs(value) <= kLargestLabelId) values[std::lround(value)] = value;
  }
  std::map<float, float> positions;
  for (const auto& [id, value] : values) {
    label.large_ids.push_back(id);
    positions[value] = static_cast<float>(label.large_ids.size());
  }
  for (float& value : label.values) value = positions[value];
}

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
  const int file_axes = sizes.size() < 3 ? 2 : 3;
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
  volume.grid.file_axes = file_axes;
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
  // A compressed file may yet be cut short, so a large claim is checked before it takes memory.
  constexpr Index kMostUnchecked = Index{1} << 29;
  if (count > kMostUnchecked) {
    InputFile whole(file.path());
    whole.verify();
    if (whole.position() > 0 && count * width > whole.position()) refuse_cut_short(file.path());
  }
  planes.reserve(count);
  std::vector<char> bytes;
  for (Index first = 0; first < count; first += kValuesPerBlock) {
    const Index block = std::min(kValuesPerBlock, count - first);
    bytes.resize(block * width);
    file.read(bytes);
    planes.resize(first + block);
    decode(bytes.data(), encoding, std::span(planes).subspan(first));
  }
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
    const bool has_large_ids = !volume.large_ids.empty();
    with_type(type, [=, &volume, out = bytes.data()](auto number) {
      for (Index n = 0; n < count; ++n) {
        using Number = decltype(number);
        number = has_large_ids ? static_cast<Number>(volume.id_of(values[n * planes]))
                               : static_cast<Number>(values[n * planes]);
        std::memcpy(out + n * sizeof number, &number, sizeof number);
      }
    });
    return bytes;
  };
  return {planes * plane_blocks, make};
}

}  // namespace voxwarp
