#pragma once

#include <functional>
#include <utility>

#include "voxwarp/extent.h"

namespace voxwarp {

/// While one lives, it hears of each step that an optimisation takes on its thread.
class StepWatcher {
 public:
  /// Gets the level's grid, and how far it has come. It may throw, to give up.
  using Listener = std::function<void(Extent grid, int step, int steps)>;

  explicit StepWatcher(Listener listener)
      : listener_(std::move(listener)), outer_(std::exchange(innermost(), this)) {}
  StepWatcher(const StepWatcher&) = delete;
  StepWatcher& operator=(const StepWatcher&) = delete;
  ~StepWatcher() { innermost() = outer_; }

  static void tell(Extent grid, int step, int steps) {
    if (innermost() != nullptr) innermost()->listener_(grid, step, steps);
  }

 private:
  static const StepWatcher*& innermost() {
    thread_local const StepWatcher* watcher = nullptr;
    return watcher;
  }

  Listener listener_;
  const StepWatcher* outer_;
};

}  // namespace voxwarp
