#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "core/config/spelling.h"
#include "engine/config/yaml.h"

namespace voxwarp {
namespace {

using Kind = Setting::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Decimal, and with no leading zero that YAML 1.1 would take for octal.
bool is_number(std::string_view text) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text.empty() || !(is_digit(text[0]) || text[0] == '.')) return false;
  if (text.size() > 1 && text[0] == '0' && is_digit(text[1])) return false;
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size();
}

/// YAML 1.1 wants a digit before a signed number's point, and a point and a sign with an exponent.
bool needs_float_tag(std::string_view number) {
  if (number.find('.') == 1 && !is_digit(number[0])) return true;
  const std::size_t exponent = number.find_first_of("eE");
  if (exponent == std::string_view::npos) return false;
  return number.find('.') == std::string_view::npos || is_digit(number[exponent + 1]);
}

bool is_plain_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '/' || c == '.' || c == '-';
  };
  return !text.empty() && std::ranges::all_of(text, is_plain) && !is_digit(text[0]) &&
         text[0] != '.' && text[0] != '-' && to_lower_case(text) != "null";
}

std::string scalar_text(const std::string& text) {
  if (is_number(text)) return needs_float_tag(text) ? "!!float " + text : text;
  if (is_plain_word(text)) return text;
  std::string quoted = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += code < 0x20 || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, c);
  }
  return quoted + "\"";
}

bool fits_one_line(const Setting& setting) {
  if (setting.kind == Kind::map) return setting.children.empty();
  return std::ranges::all_of(setting.children, fits_one_line);
}

std::string one_line(const Setting& setting) {
  if (setting.kind == Kind::null) return "null";
  if (setting.kind == Kind::scalar) return scalar_text(setting.text);
  if (setting.kind == Kind::map) return "{}";
  std::string items;
  for (const Setting& item : setting.children)
    items += (items.empty() ? "" : ", ") + one_line(item);
  return "[" + items + "]";
}

/// Appends `setting`, whose first line has been indented already.
void write(const Setting& setting, const std::string& indent, std::string& out) {
  if (fits_one_line(setting)) {
    out += one_line(setting) + "\n";
    return;
  }
  const std::string deeper = indent + "  ";
  for (const Setting& child : setting.children) {
    if (&child != &setting.children.front()) out += indent;
    if (setting.kind == Kind::list) {
      out += "- ";
    } else {
      out += scalar_text(child.key) + (fits_one_line(child) ? ": " : ":\n" + deeper);
    }
    write(child, deeper, out);
  }
}

}  // namespace

std::string to_yaml(const Setting& setting) {
  std::string text;
  write(setting, "", text);
  return text;
}

}  // namespace voxwarp
