#include "app/console/progress.h"

#include <algorithm>
#include <cmath>

#include "app/console/console.h"
#include "core/log.h"

namespace voxwarp {
namespace {

constexpr std::chrono::milliseconds kRedrawPeriod{100};
constexpr std::chrono::milliseconds kLogPeriod{30'000};
constexpr std::int64_t kBarWidth = 20;

}  // namespace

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
