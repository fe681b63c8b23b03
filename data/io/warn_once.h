#pragma once

#include <mutex>
#include <set>
#include <string>

#include "core/log.h"

namespace voxwarp {

/// For warnings about a file, which training may read again in every epoch.
inline void warn_once(const std::string& message) {
  static std::mutex mutex;
  static std::set<std::string> given;
  const std::scoped_lock lock(mutex);
  if (given.insert(message).second) log_message(Severity::warning, message);
}

}  // namespace voxwarp
