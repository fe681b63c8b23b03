// Everything that the program tells the user, which all goes to standard error. Standard output
// is left to a command's result. These functions may be called from any thread.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

namespace voxwarp {

/// Makes this the sink of core/log.h.
void log_to_console();

/// Also appends the log to `file`, with times, from the first line that this process logged to
/// the error that ends it, if there is one.
void append_log_to(const std::filesystem::path& file);

/// Closes that file, and drops what the next one would have begun with.
void restart_log();

struct ConsoleLine {
  /// A status replaces the one before it, and an empty one removes it.
  enum class Kind { information, warning, status };
  Kind kind;
  std::string text;
};

/// For a host with a console of its own. From now on nothing is printed, and the lines wait for
/// take_held_lines().
void hold_lines();
std::vector<ConsoleLine> take_held_lines();

/// Leaves only warnings and errors: for all processes of a job but the first.
void hide_information();

/// Prints "error: <message>".
void print_error(const std::string& message);

/// The terminal's width, or 0 if standard error is not a terminal that can redraw a line.
int terminal_columns();

/// Keeps `line` below the log on a terminal, in place of the one before. Empty text removes it.
void show_status_line(std::string line);

/// Shows how far a task has come: a live bar with the time left on a terminal, and otherwise a
/// line in the log every half minute. The bar goes when this does. Any thread may advance it.
class Progress {
 public:
  /// `done` counts the steps that an earlier process took.
  Progress(std::string title, std::int64_t total, std::int64_t done = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void set_title(std::string title);
  /// Counts one more step. `note`, such as "loss 0.42", ends the line.
  void advance(const std::string& note = {});

 private:
  using Clock = std::chrono::steady_clock;

  void show(const std::string& note);

  std::mutex mutex_;
  std::string title_;
  std::int64_t total_;
  std::int64_t done_;
  std::int64_t done_at_start_;
  bool is_live_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_shown_ = start_;
};

}  // namespace voxwarp
