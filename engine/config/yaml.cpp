#include "engine/config/yaml.h"

#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <sstream>

#include "core/error.h"
#include "core/text.h"

namespace voxwarp {
namespace {

using Kind = Setting::Kind;

constexpr std::size_t kMaxDepth = 32;
constexpr std::size_t kMaxValues = 200'000;
constexpr std::size_t kMaxKeysInMap = 2'000;
/// YAML allows a key 1,024 characters, and escaping a byte can take four.
constexpr std::size_t kMaxKeyBytes = 200;

constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kFalseSpaces{
    {{"\u00a0", "a no-break space (U+00A0)"},
     {"\u202f", "a narrow no-break space (U+202F)"},
     {"\u200b", "a zero-width space (U+200B)"},
     {"\u3000", "an ideographic space (U+3000)"}}};

/// Builds the tree from the parser's events. yaml-cpp's own tree would hide duplicate keys.
class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string name) : name_(std::move(name)) {}

  Setting take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    finish(counted({}, mark), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                const std::string& text) override {
    finish(counted(Setting::scalar(text), mark), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      throw InputError("{}: this alias is inside the value that it stands for", origin_of(mark));
    }
    finish(counted(found->second, mark), YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open_.push_back({counted(Setting::list(), mark), anchor});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open_.push_back({counted(Setting::map(), mark), anchor});
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    Setting setting;
    YAML::anchor_t anchor;
    /// In a map, the key whose value comes next.
    std::optional<Setting> key;
  };

  std::string origin_of(const YAML::Mark& mark) const {
    return fmt::format("{}:{}", name_, mark.line + 1);
  }

  Setting counted(Setting setting, const YAML::Mark& mark) {
    setting.origin = origin_of(mark);
    count(setting, open_.size(), setting.origin);
    return setting;
  }

  void count(const Setting& setting, std::size_t depth, const std::string& origin) {
    if (depth > kMaxDepth) {
      throw InputError("{}: nested more than {} levels deep, which is the limit", origin,
                       kMaxDepth);
    }
    bytes_ += setting.key.size() + setting.text.size();
    if (++values_ > kMaxValues || bytes_ > kMaxYamlBytes) {
      throw InputError("{}: too large with its aliases expanded: the limit is {} values, {} bytes",
                       origin, kMaxValues, kMaxYamlBytes);
    }
    for (const Setting& child : setting.children) count(child, depth + 1, origin);
  }

  /// Replaces the entry `<<` by those entries of the maps it names that `map` lacks.
  static void inherit(Setting& map) {
    const Setting* entry = map.find("<<");
    if (entry == nullptr) return;
    const std::vector<Setting> bases =
        entry->kind == Kind::list ? entry->children : std::vector{*entry};
    map.erase("<<");
    for (const Setting& base : bases) {
      if (base.kind != Kind::map) throw InputError("{}: << takes keys and values", base.origin);
      for (const Setting& inherited : base.children) {
        if (map.find(inherited.key) == nullptr) add_entry(map, inherited);
      }
    }
  }

  static void add_entry(Setting& map, Setting entry) {
    if (entry.key.size() > kMaxKeyBytes) {
      throw InputError("{}: a key of over {} characters\n  look for an unclosed quote",
                       entry.origin, kMaxKeyBytes);
    }
    if (const Setting* earlier = map.find(entry.key)) {
      throw InputError("{}: the key {} is given twice\n  the first is at {}; keep one of them",
                       entry.origin, entry.key, earlier->origin);
    }
    if (map.children.size() == kMaxKeysInMap) {
      throw InputError("{}: more than {} keys in one map", entry.origin, kMaxKeysInMap);
    }
    map.children.push_back(std::move(entry));
  }

  void close() {
    Collection collection = std::move(open_.back());
    open_.pop_back();
    inherit(collection.setting);
    finish(std::move(collection.setting), collection.anchor);
  }

  void finish(Setting setting, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = setting;
    if (open_.empty()) {
      root_ = std::move(setting);
      return;
    }
    Collection& parent = open_.back();
    if (parent.setting.kind == Kind::list) {
      parent.setting.children.push_back(std::move(setting));
    } else if (parent.key) {
      setting.key = parent.key->text;
      setting.origin = parent.key->origin;
      parent.key.reset();
      add_entry(parent.setting, std::move(setting));
    } else if (setting.kind == Kind::scalar) {
      parent.key = std::move(setting);
    } else {
      throw InputError("{}: expected a key, found {}", setting.origin, to_string(setting));
    }
  }

  std::string name_;
  Setting root_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Setting> anchors_;
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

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
  // These would pass for a line end, for a byte-order mark, or for a slip that
  // refuse_false_spaces() names.
  const bool misleads = text.find('\r') != std::string_view::npos || text.starts_with('\xfe') ||
                        text.starts_with('\xff') || text.starts_with("\ufeff") ||
                        std::ranges::any_of(kFalseSpaces, [&](const auto& space) {
                          return text.find(space.first) != std::string_view::npos;
                        });
  return misleads || text.starts_with(':') ||
         (is_ascii && text.find_first_of("0123456789+-.=<") == 0);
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

/// With `reasons`, it is for people to read, and a component takes one line.
void emit(YAML::Emitter& out, const Setting& setting, const std::string& path,
          const Reasons& reasons) {
  const Setting* name = setting.find("name");
  if (setting.kind == Kind::null) {
    out << YAML::LowerNull << YAML::Null;
  } else if (setting.kind == Kind::scalar) {
    emit_scalar(out, setting.text);
  } else {
    const bool is_map = setting.kind == Kind::map;
    if (fits_one_line(setting) || (name != nullptr && !reasons.empty())) out << YAML::Flow;
    out << (is_map ? YAML::BeginMap : YAML::BeginSeq);
    for (const Setting& child : setting.children) {
      if (is_map) emit_scalar(out, child.key);
      emit(out, child, is_map ? path + (path.empty() ? "" : ".") + child.key : path, reasons);
    }
    out << (is_map ? YAML::EndMap : YAML::EndSeq);
  }
  const auto reason = reasons.find(name != nullptr ? path + "." + name->text : path);
  // The items of a list have its path, and no key.
  if (reason != reasons.end() && !reason->second.empty() &&
      (name != nullptr || !setting.key.empty()))
    out << YAML::Comment(reason->second);
}

}  // namespace

void refuse_false_spaces(std::string_view text, const std::string& name) {
  std::istringstream lines{std::string(text)};
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    line.erase(std::min(line.find_first_of("#'\""), line.size()));
    for (const auto& [bytes, what] : kFalseSpaces) {
      const std::size_t at = line.find(bytes);
      if (at == std::string::npos) continue;
      const std::size_t before = line.substr(0, at).find_last_not_of(" -");
      const std::size_t after = line.find_first_not_of(" \r", at + bytes.size());
      if (before == std::string::npos || after == std::string::npos ||
          std::string_view(":,[{").find(line[before]) != std::string_view::npos ||
          line[after] == ':')
        throw InputError("{}:{}: this line has {}\n  type a plain space in its place", name, number,
                         what);
    }
  }
}

Setting parse_yaml(std::string_view text, const std::string& name) {
  if (text.size() > kMaxYamlBytes) {
    throw InputError("{} is too large: the limit is {} bytes", name, kMaxYamlBytes);
  }
  std::istringstream stream{std::string(text)};
  try {
    YAML::Parser parser(stream);
    TreeBuilder first(name);
    parser.HandleNextDocument(first);
    TreeBuilder rest(name);
    // Some stray characters make yaml-cpp yield empty documents without end.
    for (int documents = 1; parser.HandleNextDocument(rest); ++documents) {
      const Setting extra = rest.take_root();
      if (extra.kind != Kind::null || documents > 8) {
        throw InputError(
            "{}: more text after the end of the YAML document\n  a config is one "
            "document; put others in files of their own",
            extra.origin);
      }
    }
    return first.take_root();
  } catch (const YAML::Exception& error) {
    const bool has_tabs = text.find("\n\t") != std::string_view::npos;
    throw InputError("{}:{}: not valid YAML: {}\n  {}", name, error.mark.line + 1, error.msg,
                     has_tabs ? "indent with spaces, not tabs"
                              : "check the indentation, quotes and brackets up to that line");
  }
}

std::string to_yaml(const Setting& setting, const Reasons& reasons) {
  YAML::Emitter out;
  emit(out, setting, "", reasons);
  return std::string(out.c_str()) + "\n";
}

}  // namespace voxwarp
