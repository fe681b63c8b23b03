#include "core/log.h"

#include <mutex>

namespace voxwarp {
namespace {

struct Log {
  std::mutex mutex;
  LogSink sink = [](Severity severity, const std::string& message) {
    fmt::print(stderr, "{}{}\n", severity == Severity::warning ? "warning: " : "", message);
  };
};

Log& the_log() {
  static Log log;
  return log;
}

}  // namespace

LogSink set_log_sink(LogSink sink) {
  const std::lock_guard lock(the_log().mutex);
  return std::exchange(the_log().sink, std::move(sink));
}

void log_message(Severity severity, const std::string& message) {
  const std::lock_guard lock(the_log().mutex);
  the_log().sink(severity, message);
}

}  // namespace voxwarp
