#include "app/flags.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/config/spelling.h"
#include "core/error.h"
#include "core/text.h"
#include "data/io/paths.h"

namespace voxwarp {
namespace {

template <class T>
constexpr bool is_list = false;
template <class T>
constexpr bool is_list<std::vector<T>> = true;

/// The type of each value that a variable of type T receives.
template <class T>
struct Value {
  using Type = T;
};
template <class T>
struct Value<std::vector<T>> : Value<T> {};
template <class T>
struct Value<std::optional<T>> : Value<T> {};

template <class T>
T convert(const std::string& flag, const std::string& text) {
  if constexpr (std::is_arithmetic_v<T>) {
    T number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(number)) {
      throw InputError("{} is \"{}\"\n  expected a {}number", flag, text,
                       std::is_integral_v<T> ? "whole " : "");
    }
    return number;
  } else if constexpr (std::is_same_v<T, std::filesystem::path>) {
    return expand_home(text);
  } else {
    return text;
  }
}

CLI::Option* add_option(CLI::App& app, const std::string& names, const std::string& help,
                        bool* target) {
  return app
      .add_flag_callback(
          names, [target] { *target = true; }, help)
      ->disable_flag_override();
}

template <class T>
CLI::Option* add_option(CLI::App& app, const std::string& names, const std::string& help,
                        T* target) {
  using Item = typename Value<T>::Type;
  const auto store = [target, name = names.substr(0, names.find(','))](const CLI::results_t& all) {
    if constexpr (is_list<T>) {
      target->clear();
      for (const std::string& text : all) target->push_back(convert<Item>(name, text));
    } else {
      *target = convert<Item>(name, all.back());
    }
    return true;
  };
  CLI::Option* option = app.add_option(names, CLI::callback_t(store), help);
  option->type_name(std::is_arithmetic_v<Item>                    ? "N"
                    : std::is_same_v<Item, std::filesystem::path> ? "PATH"
                                                                  : "TEXT");
  if constexpr (is_list<T>) {
    option->expected(1, -1)->allow_extra_args()->take_all();
  } else {
    option->take_last();
  }
  return option;
}

/// CLI11 has no names like DeepReg's `-gr`.
bool is_long_with_one_dash(std::string_view name) {
  return name.size() > 2 && name[0] == '-' && name[1] != '-';
}

bool looks_like_flag(std::string_view argument) {
  return argument.size() > 1 && argument[0] == '-' &&
         (argument[1] == '-' || std::isalpha(static_cast<unsigned char>(argument[1])) != 0);
}

bool same_name(std::string_view a, std::string_view b) {
  const auto level = [](char c) { return c == '_' ? '-' : c; };
  return std::ranges::equal(a, b, {}, level, level);
}

std::string example_section(std::string_view example) {
  std::string text = "Example:\n  ";
  for (const char c : example) text += c == '\n' ? "\n  " : std::string(1, c);
  return text;
}

/// Newer versions of CLI11 leave out the word before the synopsis.
class HelpFormatter final : public CLI::Formatter {
 public:
  std::string make_usage(const CLI::App* app, std::string name) const override {
    const std::string usage = Formatter::make_usage(app, name);
    return "Usage: " + CLI::detail::trim_copy(usage.substr(usage.find(name))) + "\n";
  }
};

}  // namespace

Flags::Flags(std::string command, std::string summary, std::vector<std::string> arguments)
    : command_(std::move(command)),
      summary_(std::move(summary)),
      arguments_(std::move(arguments)) {}

void Flags::declare(std::string_view names, Target target, std::string help, bool required) {
  flags_.push_back({split_at_commas(names), target, std::move(help), required});
}

const Flags::Flag& Flags::find(std::string_view spelling) const {
  std::vector<std::string_view> known;
  for (const Flag& flag : flags_) {
    for (const std::string& name : flag.names) {
      if (same_name(name, spelling)) return flag;
      if (name.starts_with("--")) known.push_back(name);
    }
  }
  const std::string_view closest = closest_spelling(spelling, known);
  throw InputError("unknown flag {}\n  {}{} --help lists the flags", spelling,
                   closest.empty() ? "" : fmt::format("did you mean {}? ", closest), command_);
}

/// Each flag under its main name, and each value as an argument of its own.
std::vector<std::string> Flags::normalised_arguments() const {
  std::vector<std::string> result;
  for (std::size_t n = 0; n < arguments_.size(); ++n) {
    const std::string& argument = arguments_[n];
    if (!looks_like_flag(argument)) {
      result.push_back(argument);
      continue;
    }
    const std::size_t equals = argument.find('=');
    const std::string spelling = argument.substr(0, equals);
    const Flag& flag = find(spelling);
    const bool is_switch = std::holds_alternative<bool*>(flag.target);
    result.push_back(flag.names.front());
    if (equals != std::string::npos) {
      if (is_switch) throw InputError("{} takes no value", spelling);
      result.push_back(argument.substr(equals + 1));
    } else if (!is_switch && (n + 1 == arguments_.size() || looks_like_flag(arguments_[n + 1]))) {
      throw InputError("{} needs a value: {}", spelling, flag.help);
    }
  }
  return result;
}

bool Flags::parse(std::string_view example) {
  CLI::App app(summary_, command_);
  app.formatter(std::make_shared<HelpFormatter>());
  app.get_formatter()->column_width(36);
  std::vector<CLI::Option*> options;
  for (const Flag& flag : flags_) {
    std::string names;
    std::string help = flag.help;
    for (const std::string& name : flag.names) {
      if (is_long_with_one_dash(name)) {
        help += fmt::format(" (also {})", name);
      } else {
        names += (names.empty() ? "" : ",") + name;
      }
    }
    options.push_back(std::visit([&](auto* target) { return add_option(app, names, help, target); },
                                 flag.target));
    options.back()->required(flag.required);
  }
  if (std::ranges::count(arguments_, "--help") + std::ranges::count(arguments_, "-h") > 0) {
    // Not as a footer, in which CLI11 may wrap a command that the user wants to copy.
    fmt::print("{}\n\n{}\n", CLI::detail::trim_copy(app.help()), example_section(example));
    return false;
  }

  std::vector<std::string> last_first = normalised_arguments();
  std::ranges::reverse(last_first);
  try {
    app.parse(last_first);
  } catch (const CLI::ParseError& error) {
    throw InputError("{}\n  {} --help lists the flags", error.what(), command_);
  }
  for (std::size_t n = 0; n < flags_.size(); ++n) flags_[n].given = options[n]->count() > 0;
  return true;
}

bool Flags::given(std::string_view name) const { return find(name).given; }

void Flags::allow_one_of(const std::vector<std::string_view>& names) const {
  std::vector<std::string_view> used;
  for (const std::string_view name : names) {
    if (given(name)) used.push_back(name);
  }
  if (used.size() > 1) {
    throw InputError("{} and {} cannot be used together\n  give only one of {}", used[0], used[1],
                     join_names(names));
  }
}

std::size_t position_among(std::string_view flag, std::string_view value,
                           const std::vector<std::string_view>& choices) {
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end()) {
    throw InputError("{} is \"{}\"\n  expected one of {}", flag, value, join_names(choices));
  }
  return found - choices.begin();
}

std::vector<int> whole_numbers_in(const std::string& flag, const std::string& text) {
  std::vector<int> numbers;
  for (const std::string& part : split_at_commas(text)) numbers.push_back(convert<int>(flag, part));
  return numbers;
}

}  // namespace voxwarp
