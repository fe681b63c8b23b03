#include <yaml-cpp/emitter.h>

#include <algorithm>

#include "core/text.h"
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
  return to_number<double>(text).has_value();
}

/// YAML 1.1 wants a digit before a signed number's point, and a point and a sign with an exponent.
bool needs_float_tag(std::string_view number) {
  if (number.find('.') == 1 && !is_digit(number[0])) return true;
  const std::size_t exponent = number.find_first_of("eE");
  if (exponent == std::string_view::npos) return false;
  return number.find('.') == std::string_view::npos || is_digit(number[exponent + 1]);
}

/// The emitter would leave bare what YAML 1.1 takes for a date, a time, an octal number or, in a
/// list, a key. No more is quoted, as inside quotes it alters bytes that are not UTF-8.
bool needs_quotes(std::string_view text) {
  const bool is_ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
  return text.starts_with(':') || (is_ascii && text.find_first_of("0123456789+-.=<") == 0);
}

void emit_scalar(YAML::Emitter& out, const std::string& text) {
  if (is_number(text) && needs_float_tag(text)) out << YAML::SecondaryTag("float");
  if (!is_number(text) && needs_quotes(text)) out << YAML::DoubleQuoted;
  out << text;
}

bool fits_one_line(const Setting& setting) {
  if (setting.kind == Kind::map) return setting.children.empty();
  return std::ranges::all_of(setting.children, fits_one_line);
}

void emit(YAML::Emitter& out, const Setting& setting) {
  if (setting.kind == Kind::null) {
    out << YAML::LowerNull << YAML::Null;
  } else if (setting.kind == Kind::scalar) {
    emit_scalar(out, setting.text);
  } else {
    const bool is_map = setting.kind == Kind::map;
    if (fits_one_line(setting)) out << YAML::Flow;
    out << (is_map ? YAML::BeginMap : YAML::BeginSeq);
    for (const Setting& child : setting.children) {
      if (is_map) emit_scalar(out, child.key);
      emit(out, child);
    }
    out << (is_map ? YAML::EndMap : YAML::EndSeq);
  }
}

}  // namespace

std::string to_yaml(const Setting& setting) {
  YAML::Emitter out;
  emit(out, setting);
  return std::string(out.c_str()) + "\n";
}

}  // namespace voxwarp
