#include "core/log.h"

#include <mutex>

namespace voxwarp {
namespace {

thread_local int mutes = 0;

/// Readers of MINC point stderr elsewhere for a while.
std::FILE* const kStream = stderr;

struct Log {
  std::mutex mutex;
  LogSink sink = [](Severity severity, const std::string& message) {
    fmt::print(kStream, "{}{}\n", severity == Severity::warning ? "warning: " : "", message);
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

MutedLog::MutedLog() { ++mutes; }

MutedLog::~MutedLog() { --mutes; }

void log_message(Severity severity, const std::string& message) {
  if (mutes > 0) return;
  const std::lock_guard lock(the_log().mutex);
  the_log().sink(severity, message);
}

}  // namespace voxwarp
