#include "app/flags.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/io/paths.h"

namespace voxwarp {
namespace {

template <class T, class... Types>
constexpr bool is_any_of = (std::is_same_v<T, Types> || ...);

void store(std::string_view, const std::string& text, std::string& target) { target = text; }

void store(std::string_view, const std::string& text, std::filesystem::path& target) {
  target = expand_home(text);
}

/// CLI11's own conversion takes 010 for octal, and accepts nan.
template <class Number>
void store(std::string_view flag, const std::string& text, Number& target) {
  const std::optional<Number> number = to_number<Number>(text);
  if (!number || !std::isfinite(*number)) {
    throw InputError("{} is \"{}\"\n  expected a {}number", flag, text,
                     std::is_integral_v<Number> ? "whole " : "");
  }
  target = *number;
}

/// CLI11's own conversion takes "" for no value.
template <class T>
void store(std::string_view flag, const std::string& text, std::optional<T>& target) {
  store(flag, text, target.emplace());
}

CLI::Option* add_option(CLI::App& app, const std::string& names, bool* target) {
  return app.add_flag_callback(names, [target] { *target = true; });
}

template <class T>
CLI::Option* add_option(CLI::App& app, const std::string& names, T* target) {
  constexpr bool is_list =
      is_any_of<T, std::vector<int>, std::vector<std::string>, std::vector<std::filesystem::path>>;
  const auto store_all = [target, flag = split_at_commas(names)[0]](const CLI::results_t& texts) {
    if constexpr (is_list) {
      target->clear();
      for (const std::string& text : texts) store(flag, text, target->emplace_back());
    } else {
      // A script may lay a flag over an earlier one, as it could in DeepReg.
      if (std::ranges::count(texts, texts.back()) < std::ssize(texts)) {
        log_warning("{} takes one value, and is given {} times; only the last counts: \"{}\"", flag,
                    texts.size(), texts.back());
      }
      store(flag, texts.back(), *target);
    }
    return true;
  };
  CLI::Option* option = app.add_option(names, CLI::callback_t(store_all), "");
  option->type_name(
      is_any_of<T, int, double, std::optional<int>, std::optional<double>, std::vector<int>> ? "N"
      : is_any_of<T, std::filesystem::path, std::vector<std::filesystem::path>> ? "PATH"
                                                                                : "TEXT");
  return (is_list ? option->expected(1, -1)->allow_extra_args() : option)->take_all();
}

bool looks_like_flag(std::string_view argument) {
  return argument.size() > 1 && argument[0] == '-' &&
         (argument[1] == '-' || std::isalpha(static_cast<unsigned char>(argument[1])) != 0);
}

bool same_name(std::string_view a, std::string_view b) {
  const auto level = [](char c) { return c == '_' ? '-' : c; };
  return std::ranges::equal(a, b, {}, level, level);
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
    : app_(std::make_shared<CLI::App>(std::move(summary), std::move(command))),
      arguments_(std::move(arguments)) {
  app_->formatter(std::make_shared<HelpFormatter>());
  app_->get_formatter()->column_width(36);
}

void Flags::declare(std::string_view names, Target target, std::string help, bool required) {
  std::vector<std::string> listed;
  for (const std::string& name : split_at_commas(names)) {
    // CLI11 has no names like DeepReg's `-gr`.
    if (name.size() > 2 && name[0] == '-' && name[1] != '-') {
      help += fmt::format(" (also {})", name);
    } else {
      listed.push_back(name);
    }
  }
  const auto add = [&](auto* to) { return add_option(*app_, CLI::detail::join(listed), to); };
  const CLI::Option* option = std::visit(add, target)->description(help)->required(required);
  for (const std::string& name : split_at_commas(names)) spellings_.emplace_back(name, option);
}

const CLI::Option& Flags::find(std::string_view spelling) const {
  std::vector<std::string_view> known;
  for (const auto& [name, option] : spellings_) {
    if (same_name(name, spelling)) return *option;
    if (name.starts_with("--")) known.push_back(name);
  }
  throw InputError("unknown flag {}\n  {}{} --help lists the flags", spelling,
                   did_you_mean(spelling, known), app_->get_name());
}

/// Each flag under its main name, and each value as an argument of its own. CLI11 would take the
/// next argument as the value after `--gpu=`, and after `--gpu` even if that is another flag.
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
    const CLI::Option& option = find(spelling);
    const bool is_switch = option.get_expected() == 0;
    result.push_back(option.get_name());
    if (equals != std::string::npos) {
      if (is_switch) throw InputError("{} takes no value", spelling);
      result.push_back(argument.substr(equals + 1));
    } else if (!is_switch && (n + 1 == arguments_.size() || looks_like_flag(arguments_[n + 1]))) {
      throw InputError("{} needs a value: {}", spelling, option.get_description());
    }
  }
  return result;
}

void Flags::parse(std::string_view example) {
  if (std::ranges::count(arguments_, "--help") + std::ranges::count(arguments_, "-h") > 0) {
    // Not as a footer, in which CLI11 may wrap a command that the user wants to copy.
    fmt::print("{}\n\nExample:\n  {}\n", CLI::detail::trim_copy(app_->help()),
               CLI::detail::find_and_replace(std::string(example), "\n", "\n  "));
    throw HelpShown{};
  }
  std::vector<std::string> last_first = normalised_arguments();
  std::ranges::reverse(last_first);
  try {
    app_->parse(last_first);
  } catch (const CLI::ParseError& error) {
    throw InputError("{}\n  {} --help lists the flags", error.what(), app_->get_name());
  }
}

bool Flags::given(std::string_view name) const { return find(name).count() > 0; }

void Flags::require_for(std::string_view flag,
                        const std::vector<std::string_view>& dependants) const {
  for (const std::string_view name : dependants) {
    if (given(name) && !given(flag))
      throw InputError("{0} goes with {1}\n  give {1}, or leave it out", name, flag);
  }
}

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

std::vector<int> whole_numbers_in(const std::string& flag, const std::string& text) {
  std::vector<int> numbers;
  for (const std::string& part : split_at_commas(text)) store(flag, part, numbers.emplace_back());
  return numbers;
}

}  // namespace voxwarp
