// InputError and RunError take a format and its arguments. Anything else that is thrown is a bug.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "voxwarp/runtime.h"

namespace voxwarp {

/// fmt's checked format string, under a name that a public header can declare without fmt.
template <class... Args>
struct detail::Format {
  template <class Text>
  consteval Format(const Text& text) : checked(text) {}
  fmt::format_string<Args...> checked;
};

template <class... Args>
InputError::InputError(detail::Format<std::type_identity_t<Args>...> format, Args&&... args)
    : std::runtime_error(fmt::format(format.checked, std::forward<Args>(args)...)) {}

template <class... Args>
RunError::RunError(detail::Format<std::type_identity_t<Args>...> format, Args&&... args)
    : std::runtime_error(fmt::format(format.checked, std::forward<Args>(args)...)) {}

/// Checks a function's contract with its caller, in every build type.
template <class... Args>
void expect(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw std::logic_error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace voxwarp
