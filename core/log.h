// How the lower layers tell the user something without knowing where it is printed.
#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

#include "voxwarp/runtime.h"

namespace voxwarp {

void log_message(Severity severity, const std::string& message);

template <class... Args>
void log_info(fmt::format_string<Args...> format, Args&&... args) {
  log_message(Severity::info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void log_warning(fmt::format_string<Args...> format, Args&&... args) {
  log_message(Severity::warning, fmt::format(format, std::forward<Args>(args)...));
}

/// While one lives, what its own thread logs is dropped.
class MutedLog {
 public:
  MutedLog();
  MutedLog(const MutedLog&) = delete;
  MutedLog& operator=(const MutedLog&) = delete;
  ~MutedLog();
};

}  // namespace voxwarp
