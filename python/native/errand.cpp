#include "python/native/errand.h"

#include <chrono>
#include <utility>

#include "app/console/console.h"
#include "python/native/bindings.h"

namespace voxwarp::python {

void Errand::run(const std::function<void()>& work) {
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

void Errand::call_back(const std::function<void()>& task) {
  std::future<void> done;
  {
    const std::lock_guard lock(mutex_);
    done = waiting_.emplace([&] { attempt(task); }).get_future();
  }
  done.wait();
}

void Errand::attend() {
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

void Errand::attempt(const std::function<void()>& in_python) try { in_python(); } catch (...) {
  if (!is_asked_to_stop_.exchange(true)) raised_ = std::current_exception();
}

}  // namespace voxwarp::python
