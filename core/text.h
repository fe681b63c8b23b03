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

/// The candidate that `word` is most likely a misspelling of, or an empty view if none is close.
std::string_view closest_spelling(std::string_view word,
                                  const std::vector<std::string_view>& candidates);
/// The same as "did you mean X? ", or "".
std::string did_you_mean(std::string_view word, const std::vector<std::string_view>& candidates);

/// "a, b, c"
std::string join_names(const std::vector<std::string_view>& names);

std::string to_lower_case(std::string_view text);

}  // namespace voxwarp
