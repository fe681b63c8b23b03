#include "core/config/spelling.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace voxwarp {
namespace {

/// Levenshtein distance.
std::size_t edits_between(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t n = 1; n <= b.size(); ++n) {
      const std::size_t replaced = diagonal + (letter == b[n - 1] ? 0 : 1);
      diagonal = row[n];
      row[n] = std::min({replaced, row[n] + 1, row[n - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view closest_spelling(std::string_view word,
                                  const std::vector<std::string_view>& candidates) {
  std::string_view closest;
  std::size_t fewest = 2 + word.size() / 5;
  for (const std::string_view candidate : candidates) {
    const std::size_t edits = edits_between(to_lower_case(word), to_lower_case(candidate));
    if (edits < fewest) {
      fewest = edits;
      closest = candidate;
    }
  }
  return closest;
}

std::string did_you_mean(std::string_view word, const std::vector<std::string_view>& candidates) {
  const std::string_view closest = closest_spelling(word, candidates);
  return closest.empty() ? "" : "did you mean " + std::string(closest) + "? ";
}

std::string join_names(const std::vector<std::string_view>& names) {
  std::string joined;
  for (const std::string_view name : names) joined.append(joined.empty() ? "" : ", ").append(name);
  return joined;
}

std::string to_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

}  // namespace voxwarp
