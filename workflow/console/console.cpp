#include "workflow/console/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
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
  std::atomic<bool> holds_lines = false;
  std::vector<ConsoleLine> held;
};

Console& the_console() {
  static Console console;
  return console;
}

/// Readers of MINC point stderr elsewhere for a while.
std::FILE* const kStream = stderr;

void put(const std::string& text) { std::fputs(text.c_str(), kStream); }

void print_line(const std::string& line, bool is_information) {
  Console& console = the_console();
  const std::lock_guard lock(console.mutex);
  if (is_information && !console.shows_information) return;
  std::string text;
  // A name from a file must not be able to steer the terminal.
  for (const char letter : line + "\n") {
    const bool is_control = std::iscntrl(static_cast<unsigned char>(letter)) != 0 && letter != '\n';
    text += is_control ? fmt::format("\\x{:02x}", letter) : std::string(1, letter);
  }
  const std::string record = local_time("%F %T") + "  " + text;
  if (!console.file.is_open()) {
    if (console.backlog.size() < kMaxBacklogBytes) console.backlog += record;
  } else if (console.file && !(console.file << record).flush()) {
    text += fmt::format("warning: the log file stops here: {}\n", std::strerror(errno));
  }
  if (console.holds_lines) {
    using Kind = ConsoleLine::Kind;
    console.held.push_back({is_information ? Kind::information : Kind::warning, text});
    return;
  }
  put(console.status_line.empty() ? text : kEraseLine + text + console.status_line);
}

constexpr std::chrono::milliseconds kRedrawPeriod{100};
constexpr std::chrono::milliseconds kLogPeriod{30'000};
constexpr std::int64_t kBarWidth = 20;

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

void restart_log() {
  const std::lock_guard lock(the_console().mutex);
  the_console().file = {};
  the_console().backlog.clear();
}

void hold_lines() { the_console().holds_lines = true; }

std::vector<ConsoleLine> take_held_lines() {
  const std::lock_guard lock(the_console().mutex);
  return std::exchange(the_console().held, {});
}

void hide_information() {
  const std::lock_guard lock(the_console().mutex);
  the_console().shows_information = false;
}

void print_error(const std::string& message) { print_line("error: " + message, false); }

int terminal_columns() {
  if (the_console().holds_lines) return 100;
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
  if (!console.holds_lines) return put(kEraseLine + console.status_line);
  console.held.push_back({ConsoleLine::Kind::status, console.status_line});
}

Progress::Progress(std::string title, std::int64_t total, std::int64_t done)
    : title_(std::move(title)),
      total_(total),
      done_(done),
      done_at_start_(done),
      is_live_(terminal_columns() > 0) {
  if (is_live_) show({});
}

Progress::~Progress() {
  if (is_live_) show_status_line({});
}

void Progress::set_title(std::string title) {
  const std::lock_guard lock(mutex_);
  title_ = std::move(title);
}

void Progress::advance(const std::string& note) {
  const std::lock_guard lock(mutex_);
  ++done_;
  if (Clock::now() - last_shown_ >= (is_live_ ? kRedrawPeriod : kLogPeriod)) show(note);
}

void Progress::show(const std::string& note) {
  last_shown_ = Clock::now();
  std::string figures = fmt::format("{}/{}", done_, total_);
  if (done_ > done_at_start_) {
    const double seconds_per_step = std::chrono::duration<double>(last_shown_ - start_).count() /
                                    static_cast<double>(done_ - done_at_start_);
    const auto steps_left = static_cast<double>(std::max<std::int64_t>(total_ - done_, 0));
    figures += ", ETA " + format_duration(seconds_per_step * steps_left);
  }
  if (!note.empty()) figures += ", " + note;
  if (!is_live_) return log_info("{}: {}", title_, figures);

  const std::string filled(done_ < total_ ? kBarWidth * done_ / total_ : kBarWidth, '#');
  const std::string line = fmt::format("{} [{:.<{}}] {}", title_, filled, kBarWidth, figures);
  // A line that wraps could not be erased.
  show_status_line(line.substr(0, std::max(terminal_columns() - 1, 0)));
}

}  // namespace voxwarp
