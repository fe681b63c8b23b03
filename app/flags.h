#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace voxwarp {

/// Ends a command that was only asked for its help.
struct HelpShown {};

/// One command's flags. The command declares each with the variable that receives it, whose
/// present value is the default, and then parses:
///
///   std::filesystem::path image;
///   flags.require("--image,-i", image, "the scan to warp");
///   flags.parse("voxwarp warp --image scan.nii.gz");
///
/// `names` lists a flag's spellings, the main one first; `-` and `_` inside a name are alike. A
/// name with no leading dash is a positional argument.
class Flags {
 public:
  /// A bool is a switch that takes no value. A vector takes one value or more, and the flag may be
  /// repeated. An optional tells `--gpu ""` from no `--gpu`. A path has its `~` expanded.
  using Target =
      std::variant<bool*, int*, double*, std::string*, std::filesystem::path*, std::optional<int>*,
                   std::optional<double>*, std::optional<std::string>*, std::vector<int>*,
                   std::vector<std::string>*, std::vector<std::filesystem::path>*>;

  /// `command` is what the user typed before `arguments`, such as "voxwarp warp".
  Flags(std::string command, std::string summary, std::vector<std::string> arguments);

  template <class T>
  void add(std::string_view names, T& target, const std::string& help) {
    declare(names, &target, help, false);
  }
  template <class T>
  void require(std::string_view names, T& target, const std::string& help) {
    declare(names, &target, help, true);
  }

  /// Fills the variables, or throws an InputError. With --help it prints the flags and `example`
  /// (one command to a line) instead, and throws HelpShown.
  void parse(std::string_view example);

  /// After parse(): whether the user gave the flag with this main name.
  bool given(std::string_view name) const;
  /// After parse(): throws an InputError if the user gave `flag` and any of the `others`.
  void refuse_with(std::string_view flag, const std::vector<std::string_view>& others) const {
    for (const std::string_view other : others) allow_one_of({flag, other});
  }
  /// After parse(): throws an InputError if the user gave any of the `dependants` without `flag`.
  void require_for(std::string_view flag, const std::vector<std::string_view>& dependants) const;
  /// After parse(): throws an InputError if the user gave more than one of these flags.
  void allow_one_of(const std::vector<std::string_view>& names) const;

 private:
  void declare(std::string_view names, Target target, std::string help, bool required);
  const CLI::Option& find(std::string_view spelling) const;
  std::vector<std::string> normalised_arguments() const;

  std::shared_ptr<CLI::App> app_;
  std::vector<std::string> arguments_;
  std::vector<std::pair<std::string, const CLI::Option*>> spellings_;
};

// For the values of flags. `flag` names one in the InputError.

/// `text` has commas between them.
std::vector<int> whole_numbers_in(const std::string& flag, const std::string& text);

}  // namespace voxwarp
