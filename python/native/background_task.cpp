#include "python/native/background_task.h"

#include <chrono>
#include <utility>

#include "python/native/bindings.h"
#include "workflow/console/console.h"

namespace voxwarp::python {

void BackgroundTask::run(const std::function<void()>& work) {
  std::future<void> ending = std::async(std::launch::async, work);
  for (bool has_ended = false; !has_ended;) {
    {
      const nb::gil_scoped_release unlocked;
      has_ended = ending.wait_for(std::chrono::milliseconds(25)) == std::future_status::ready;
    }
    attend();
  }
  if (raised_) std::rethrow_exception(raised_);
  ending.get();
}

void BackgroundTask::call_back(const std::function<void()>& task) {
  std::future<void> done;
  {
    const std::lock_guard lock(mutex_);
    done = waiting_.emplace([&] { attempt(task); }).get_future();
  }
  done.wait();
}

void BackgroundTask::attend() {
  for (const ConsoleLine& line : take_held_lines()) {
    attempt([&] {
      nb::module_::import_("voxwarp._console")
          .attr("show")(static_cast<int>(line.kind), to_python_text(line.text));
    });
  }
  attempt([] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
  std::unique_lock lock(mutex_);
  std::optional<std::packaged_task<void()>> task = std::exchange(waiting_, std::nullopt);
  lock.unlock();
  if (task) (*task)();
}

void BackgroundTask::attempt(const std::function<void()>& in_python) try {
  in_python();
} catch (...) {
  if (stop_.request_stop()) raised_ = std::current_exception();
}

}  // namespace voxwarp::python
