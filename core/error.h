// The two kinds of failure that reach a user. Anything else that is thrown is a bug.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace voxwarp {

/// The user's input is wrong (exit status 2). The message names the file or key, what was found,
/// what was expected and what to do; lines after the first are indented by two spaces.
class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// The input was sound but the work could not be finished (exit status 1).
class RunError : public std::runtime_error {
 public:
  template <class... Args>
  explicit RunError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// Checks a function's contract with its caller, in every build type.
template <class... Args>
void expect(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw std::logic_error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace voxwarp
