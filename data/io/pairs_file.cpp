#include "data/io/pairs_file.h"

#include <algorithm>
#include <map>

#include "core/error.h"
#include "core/text.h"
#include "data/io/csv_file.h"
#include "data/io/limits.h"
#include "data/io/warn_once.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

const std::vector<std::string_view> kColumns = {"fixed",       "moving",       "id",
                                                "fixed_label", "moving_label", "fixed_mask",
                                                "moving_mask", "fixed_points", "moving_points"};

std::string pairs_column(std::string_view cell) {
  std::string name = column_name(cell);
  const auto joined = [](std::string words) {
    std::erase(words, '_');
    return words;
  };
  for (const std::string_view column : kColumns) {
    const std::string wanted = joined(std::string(column));
    if (joined(name) == wanted || joined(name) == wanted + "image") return std::string(column);
    if (!name.empty() && joined(name) == wanted + name.back() &&
        std::isdigit(static_cast<unsigned char>(name.back())) != 0)
      return fmt::format("{}_{}", column, name.back());
  }
  return name;
}

/// Such as fixed_2, for the second channel.
bool is_channel_column(std::string_view name) {
  return name.size() > 2 && name.back() >= '2' && name.back() <= '0' + kMostChannels &&
         (name.substr(0, name.size() - 1) == "fixed_" ||
          name.substr(0, name.size() - 1) == "moving_");
}

bool is_header(const CsvLine& line) {
  return std::ranges::count(line.cells, "fixed", pairs_column) > 0 &&
         std::ranges::count(line.cells, "moving", pairs_column) > 0;
}

bool is_folder_name(std::string_view id) {
  constexpr std::size_t kLongest = 200;
  const auto is_forbidden = [](unsigned char c) { return c == '/' || c == '\\'; };
  return id.size() <= kLongest && !id.starts_with('.') && std::ranges::none_of(id, is_forbidden);
}

class PairsTable {
 public:
  PairsTable(fs::path path, const CsvLine& header)
      : path_(std::move(path)), width_(header.cells.size()) {
    for (std::size_t column = 0; column < width_; ++column) add_column(header, column);
  }

  PairFiles next_pair(const CsvLine& line) {
    if (line.cells.size() > width_) {
      throw InputError(
          "{}: this row has {} cells, and the header has {}\n"
          "  put quotes around a name that has a comma in it",
          place(line), line.cells.size(), width_);
    }
    ScanFiles moving = scan(line, "moving");
    ScanFiles fixed = scan(line, "fixed");
    return {next_id(line), std::move(moving), std::move(fixed)};
  }

 private:
  std::string place(const CsvLine& line) const {
    return fmt::format("{}:{}", path_.string(), line.number);
  }

  void add_column(const CsvLine& header, std::size_t column) {
    const std::string& cell = header.cells[column];
    const std::string name = pairs_column(cell);
    if (std::ranges::count(kColumns, name) > 0 || is_channel_column(name)) {
      if (columns_.emplace(name, column).second) return;
      throw InputError("{}: there are two columns {}\n  remove one", place(header), name);
    }
    if (name.empty()) return;
    // Any two letters are close to "id", and a table may well have a column of its own.
    const std::string_view meant = closest_spelling(name, kColumns);
    if (meant.size() > 2) {
      throw InputError("{}: unknown column {}\n  did you mean {}? The columns are {}",
                       place(header), cell, meant, join_names(kColumns));
    }
    warn_once(fmt::format("{}: column {} is not used; the columns are {}", place(header), cell,
                          join_names(kColumns)));
  }

  std::string cell(const CsvLine& line, const std::string& column) const {
    const auto found = columns_.find(column);
    return std::string(found == columns_.end() ? "" : line.cell(found->second));
  }

  std::optional<fs::path> file(const CsvLine& line, const std::string& column) const {
    std::string name = cell(line, column);
    if (name.empty()) return {};
    // The table may have been made on Windows.
    std::ranges::replace(name, '\\', '/');
    return path_.parent_path() / name;
  }

  ScanFiles scan(const CsvLine& line, const std::string& role) const {
    const std::optional<fs::path> image = file(line, role);
    if (!image) throw InputError("{}: this row names no {} image", place(line), role);
    ScanFiles files{*image, file(line, role + "_label"), file(line, role + "_mask"),
                    file(line, role + "_points")};
    for (int channel = 2; channel <= kMostChannels; ++channel) {
      if (const auto more = file(line, fmt::format("{}_{}", role, channel)))
        files.more_channels.emplace_back(*more);
    }
    return files;
  }

  std::string next_id(const CsvLine& line) {
    std::string id = cell(line, "id");
    if (id.empty()) id = fmt::format("pair_{}", id_lines_.size());
    if (const auto control =
            std::ranges::find_if(id, [](unsigned char c) { return c < ' ' || c == 0x7f; });
        control != id.end()) {
      throw InputError(
          "{}: the id holds {} (U+{:04X}), which a folder's name should not\n  remove it",
          place(line), *control == '\t' ? "a tab" : "a control character", int{*control});
    }
    if (!is_folder_name(id)) {
      throw InputError(
          "{}: the id \"{}\" cannot be the name of the pair's folder\n"
          "  use at most 200 bytes, with no slash and no dot at the start",
          place(line), id);
    }
    // Some file systems ignore case.
    const std::string lower = to_lower_case(id);
    if (lower == "metrics.csv" || lower == "report.html") {
      throw InputError("{}: the id {} is the name of one of the result files\n  choose another",
                       place(line), id);
    }
    const auto [earlier, is_new] = id_lines_.emplace(lower, line.number);
    if (is_new) return id;
    throw InputError("{}: the id {} is also on line {}\n  each pair needs its own", place(line), id,
                     earlier->second);
  }

  fs::path path_;
  std::size_t width_;
  std::map<std::string, std::size_t> columns_;
  std::map<std::string, int> id_lines_;
};

}  // namespace

std::vector<PairFiles> read_pairs(const fs::path& path) {
  const std::vector<CsvLine> lines = read_csv(path, is_header).lines;
  if (lines.empty()) {
    throw InputError("{} has no header with the columns fixed and moving\n  the columns are {}",
                     path.string(), join_names(kColumns));
  }
  if (std::ssize(lines) > kMostPairs + 1)
    throw InputError("{} lists {} pairs, and the limit is {}\n  split it", path.string(),
                     lines.size() - 1, kMostPairs);
  PairsTable table(path, lines.front());
  std::vector<PairFiles> pairs;
  for (std::size_t n = 1; n < lines.size(); ++n) {
    // Files that were joined repeat their header.
    if (lines[n].cells != lines[0].cells) pairs.push_back(table.next_pair(lines[n]));
  }
  if (pairs.empty()) throw InputError("{} has a header but no pairs", path.string());
  return pairs;
}

}  // namespace voxwarp
