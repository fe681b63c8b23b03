#include "app/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "data/io/csv_file.h"

namespace voxwarp {

std::vector<std::string> split_at_commas(std::string_view text) {
  std::vector<std::string> parts;
  if (data::trimmed(text).empty()) return parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    parts.emplace_back(data::trimmed(text.substr(start, end - start)));
    start = end + 1;
  }
  return parts;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string local_time(const char* format) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, localtime_r(&now, &parts))};
}

}  // namespace voxwarp
