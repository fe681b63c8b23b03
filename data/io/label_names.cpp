#include "data/io/label_names.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "core/error.h"
#include "core/text.h"
#include "data/io/csv_file.h"

namespace voxwarp {
namespace {

struct Entry {
  int line;
  std::optional<LabelId> id;
  std::string name;
};

bool starts_with_hash(const CsvLine& line) { return line.cell(0).starts_with('#'); }

/// FreeSurfer has an id, a name and four numbers. ITK-SNAP has seven numbers and a name in quotes.
/// Both mix spaces and tabs.
Entry colour_table_entry(const CsvLine& line) {
  std::istringstream text(fmt::to_string(fmt::join(line.cells, " ")));
  std::vector<std::string> words;
  for (std::string word; text >> std::quoted(word) && !word.starts_with('#');)
    words.push_back(word);
  const auto are_numbers = [&](std::ptrdiff_t first, std::ptrdiff_t end) {
    return std::ssize(words) >= end &&
           std::all_of(words.begin() + first, words.begin() + end,
                       [](const std::string& word) { return to_number<double>(word).has_value(); });
  };
  if (words.size() > 7 && are_numbers(0, 7))
    return {line.number, to_number<LabelId>(words[0]),
            fmt::to_string(fmt::join(words.begin() + 7, words.end(), " "))};
  if (are_numbers(2, 5)) return {line.number, to_number<LabelId>(words[0]), words[1]};
  return {line.number};
}

/// None unless its first line is one of a colour table.
std::vector<Entry> colour_table(const std::filesystem::path& path) {
  std::vector<Entry> entries;
  for (const CsvLine& line : read_csv(path, [](const CsvLine&) { return true; }).lines) {
    if (starts_with_hash(line)) continue;
    if (!entries.emplace_back(colour_table_entry(line)).id && entries.size() == 1) return {};
  }
  return entries;
}

struct NameColumns {
  std::size_t id = 0;
  std::size_t name = 1;
};

/// A column "label" may be either, and is whichever has no better heading.
std::optional<NameColumns> columns_of(const CsvLine& header) {
  const auto first_of = [&](std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      for (std::size_t column = 0; column < header.cells.size(); ++column) {
        if (column_name(header.cells[column]) == name) return std::optional(column);
      }
    }
    return std::optional<std::size_t>();
  };
  const auto id = first_of({"label_id", "id", "index", "value", "number", "label"});
  const auto name = first_of({"name", "label_name", "structure", "region", "label"});
  if (!id || !name || id == name) return std::nullopt;
  return NameColumns{*id, *name};
}

std::vector<Entry> spreadsheet(const std::filesystem::path& path) {
  CsvTable table = read_csv(path, [](const CsvLine& line) { return columns_of(line).has_value(); });
  NameColumns columns;
  if (table.lines.empty()) {
    table = read_csv(path, [](const CsvLine& line) {
      return line.cells.size() > 1 && to_number<LabelId>(line.cells[0]);
    });
  } else {
    columns = columns_of(table.lines[0]).value();
    table.lines.erase(table.lines.begin());
  }
  std::vector<Entry> entries;
  for (const CsvLine& line : table.lines) {
    if (starts_with_hash(line)) continue;
    Entry& entry =
        entries.emplace_back(Entry{line.number, to_number<LabelId>(line.cell(columns.id)),
                                   std::string(line.cell(columns.name))});
    for (std::size_t n = 2; line.is_split_at_spaces && columns.name == 1 && n < line.cells.size();
         ++n)
      entry.name += " " + line.cells[n];
  }
  return entries;
}

}  // namespace

LabelNames read_label_names(const std::filesystem::path& path) {
  constexpr std::string_view kExpected =
      "give FreeSurfer's or ITK-SNAP's table of labels, or a CSV with the columns id and name";
  std::vector<Entry> entries = colour_table(path);
  if (entries.empty()) entries = spreadsheet(path);
  if (entries.empty()) throw InputError("{} names no label\n  {}", path.string(), kExpected);
  LabelNames names;
  for (const auto& [line, id, name] : entries) {
    if (!id)
      throw InputError("{}:{}: this line has no id and name\n  {}", path.string(), line, kExpected);
    if (const std::string& first = names.emplace(*id, name).first->second; first != name) {
      throw InputError("{}:{}: the id {} is both {} and {}\n  remove one", path.string(), line, *id,
                       first, name);
    }
  }
  return names;
}

}  // namespace voxwarp
