#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace voxwarp {

/// The candidate that `word` is most likely a misspelling of, or an empty view if none is close.
std::string_view closest_spelling(std::string_view word,
                                  const std::vector<std::string_view>& candidates);
/// The same as "did you mean X? ", or "".
std::string did_you_mean(std::string_view word, const std::vector<std::string_view>& candidates);

/// "a, b, c"
std::string join_names(const std::vector<std::string_view>& names);

std::string to_lower_case(std::string_view text);

}  // namespace voxwarp
