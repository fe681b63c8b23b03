// How the lower layers tell the user something without knowing where it is printed.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <utility>

namespace voxwarp {

enum class Severity { info, warning };

using LogSink = std::function<void(Severity, const std::string&)>;

/// Returns the sink that was in place; the first one prints to standard error. A sink is called
/// from any thread, one call at a time.
LogSink set_log_sink(LogSink sink);

void log_message(Severity severity, const std::string& message);

template <class... Args>
void log_info(fmt::format_string<Args...> format, Args&&... args) {
  log_message(Severity::info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void log_warning(fmt::format_string<Args...> format, Args&&... args) {
  log_message(Severity::warning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace voxwarp
