#include "data/io/protobuf.h"

#include <bit>
#include <cstring>

namespace voxwarp::protobuf {
namespace {

static_assert(std::endian::native == std::endian::little);

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

/// Seven bits to a byte, lowest first; the top bit says that more follow.
std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::optional<std::uint64_t> take_varint(std::string_view& rest) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<unsigned char>(rest.front());
    rest.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  return {};
}

std::string key(int number, WireType type) { return varint(number << 3 | type); }

std::string_view raw(const void* data, std::size_t bytes) {
  return {static_cast<const char*>(data), bytes};
}

std::optional<Field> take_field(std::string_view& rest) {
  const std::optional<std::uint64_t> found = take_varint(rest);
  if (!found) return {};
  Field field{*found >> 3};
  const auto type = static_cast<int>(*found & 7);
  std::optional<std::uint64_t> value;
  if (type == kVarint || type == kDelimited) value = take_varint(rest);
  if (type == kFixed64 || type == kFixed32) value = type == kFixed64 ? 8 : 4;
  if (!value) return {};
  if (type == kVarint) return Field{field.number, *value};

  if (*value > rest.size()) return {};
  if (type == kDelimited) {
    field.bytes = rest.substr(0, *value);
  } else {
    std::memcpy(&field.integer, rest.data(), *value);
  }
  rest.remove_prefix(*value);
  return field;
}

}  // namespace

std::string integer_field(int number, std::int64_t value) {
  return key(number, kVarint) + varint(value);
}

std::string float_field(int number, float value) {
  return key(number, kFixed32).append(raw(&value, sizeof value));
}

std::string double_field(int number, double value) {
  return key(number, kFixed64).append(raw(&value, sizeof value));
}

std::string bytes_field(int number, std::string_view value) {
  return (key(number, kDelimited) + varint(value.size())).append(value);
}

std::string packed_doubles_field(int number, std::span<const double> values) {
  return bytes_field(number, raw(values.data(), values.size_bytes()));
}

std::optional<std::vector<Field>> parse(std::string_view message) {
  std::vector<Field> fields;
  while (!message.empty()) {
    const std::optional<Field> field = take_field(message);
    if (!field) return {};
    fields.push_back(*field);
  }
  return fields;
}

}  // namespace voxwarp::protobuf
