#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace voxwarp {

/// Without the white space at either end, which includes no-break spaces.
std::string_view trimmed(std::string_view text);

/// One part more than there are commas, each without the spaces around it; none for blank text.
std::vector<std::string> split_at_commas(std::string_view text);

/// Nothing unless all of `text` is one decimal number that the type holds.
template <class Number>
std::optional<Number> to_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

/// "1 pair", "2 pairs"
std::string counted(std::size_t count, std::string_view noun);

/// The present time, in a format of strftime() that gives at most 31 characters.
std::string local_time(const char* format);

/// "0.4 s", "12 s", "3 min 05 s" or "2 h 10 min".
std::string format_duration(double seconds);

}  // namespace voxwarp
