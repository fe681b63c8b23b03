#pragma once

#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <stop_token>

namespace voxwarp::python {

/// Work on a thread of its own, which never touches Python. The caller waits without the GIL, and
/// wakes to show the console's lines, to run callbacks and to notice Ctrl-C.
class BackgroundTask {
 public:
  /// What the work throws to give up. Only the engine's destructors see it.
  struct GivenUp : std::exception {};

  /// Call it with the GIL. Once Python has raised an exception, the work is asked to stop, and that
  /// exception is thrown when it has.
  void run(const std::function<void()>& work);

  // For the work.
  bool is_asked_to_stop() const { return stop_.stop_requested(); }
  std::stop_token stop_token() const { return stop_.get_token(); }
  /// Has the caller's thread run `task` with the GIL, and waits for that.
  void call_back(const std::function<void()>& task);

 private:
  void attend();
  void attempt(const std::function<void()>& in_python);

  std::stop_source stop_;
  std::mutex mutex_;
  std::optional<std::packaged_task<void()>> waiting_;
  std::exception_ptr raised_;
};

/// For work that is over soon.
template <class Work>
auto in_background(const Work& work) {
  std::optional<decltype(work())> result;
  BackgroundTask().run([&] { result.emplace(work()); });
  return std::move(result).value();
}

}  // namespace voxwarp::python
