#include "app/console/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <mutex>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"

namespace voxwarp {
namespace {

constexpr std::size_t kMaxBacklogBytes = 1 << 20;
constexpr const char* kEraseLine = "\r\033[K";

struct Console {
  std::mutex mutex;
  bool shows_information = true;
  std::string status_line;
  std::ofstream file;
  /// What was logged before the file was named.
  std::string backlog;
};

Console& the_console() {
  static Console console;
  return console;
}

void put(const std::string& text) { std::fputs(text.c_str(), stderr); }

void print_line(const std::string& line, bool is_information) {
  Console& console = the_console();
  const std::lock_guard lock(console.mutex);
  if (is_information && !console.shows_information) return;
  std::string text = line + "\n";
  const std::string record = local_time("%F %T") + "  " + text;
  if (!console.file.is_open()) {
    if (console.backlog.size() < kMaxBacklogBytes) console.backlog += record;
  } else if (console.file && !(console.file << record).flush()) {
    text += fmt::format("warning: the log file stops here: {}\n", std::strerror(errno));
  }
  put(console.status_line.empty() ? text : kEraseLine + text + console.status_line);
}

}  // namespace

void log_to_console() {
  set_log_sink([](Severity severity, const std::string& message) {
    const bool is_information = severity == Severity::info;
    print_line(is_information ? message : "warning: " + message, is_information);
  });
}

void append_log_to(const std::filesystem::path& file) {
  Console& console = the_console();
  const std::lock_guard lock(console.mutex);
  console.file = std::ofstream(file, std::ios::app);
  if (!(console.file << std::exchange(console.backlog, {})).flush()) {
    throw RunError("cannot write {}: {}", file.string(), std::strerror(errno));
  }
}

void hide_information() {
  const std::lock_guard lock(the_console().mutex);
  the_console().shows_information = false;
}

void print_error(const std::string& message) { print_line("error: " + message, false); }

int terminal_columns() {
  const char* kind = std::getenv("TERM");
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
  if (kind != nullptr && std::string_view(kind) == "dumb") return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

void show_status_line(std::string line) {
  Console& console = the_console();
  const std::lock_guard lock(console.mutex);
  if (!console.shows_information || line == console.status_line) return;
  console.status_line = std::move(line);
  put(kEraseLine + console.status_line);
}

}  // namespace voxwarp
