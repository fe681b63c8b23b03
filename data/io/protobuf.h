// The wire format of protocol buffers, for the few flat messages of TensorBoard and TensorFlow.
// Encoded fields are joined to make a message.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace voxwarp::protobuf {

std::string integer_field(int number, std::int64_t value);
std::string float_field(int number, float value);
std::string double_field(int number, double value);
/// Text, bytes or a nested message.
std::string bytes_field(int number, std::string_view value);
std::string packed_doubles_field(int number, std::span<const double> values);

struct Field {
  std::uint64_t number = 0;
  /// Of a varint, or the bits of a fixed-width number.
  std::uint64_t integer = 0;
  /// Of a length-delimited field. It points into the message.
  std::string_view bytes;
};

/// Nothing if `message` is malformed.
std::optional<std::vector<Field>> parse(std::string_view message);

}  // namespace voxwarp::protobuf
