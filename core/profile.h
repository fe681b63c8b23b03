// Where the time goes, by op.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/cuda/gpu.h"

namespace voxwarp {

class Device;

/// Names the work that this thread does while it lives, for an OpProfile and for NVIDIA's
/// profilers. The tape reopens it for the op's gradient. Only the outermost one counts.
class OpScope {
 public:
  enum class Direction { forward, backward };

  /// `name` must outlive every profile, as a literal does. Null names nothing.
  explicit OpScope(const char* name, Direction direction = Direction::forward);
  OpScope(const OpScope&) = delete;
  OpScope& operator=(const OpScope&) = delete;
  ~OpScope();

  /// Null outside any op.
  static const char* current();

 private:
  /// Set if this is the outermost scope.
  std::optional<gpu::TraceRange> range_;
  Direction direction_;
  std::chrono::steady_clock::time_point start_;
};

struct OpTimes {
  struct Op {
    std::string_view name;
    double forward_seconds = 0;
    double backward_seconds = 0;

    double seconds() const { return forward_seconds + backward_seconds; }
  };

  /// The slowest first.
  std::vector<Op> ops;
  /// With what lay between the ops.
  double seconds = 0;
};

/// A table of the milliseconds that each op takes in the mean of `steps` steps.
std::string describe(const OpTimes& times, std::int64_t steps);

/// Adds the time of this thread's ops to `times` while it lives. It waits for the device after
/// each op, which on a GPU slows the step.
class OpProfile {
 public:
  OpProfile(Device& device, OpTimes& times);
  OpProfile(const OpProfile&) = delete;
  OpProfile& operator=(const OpProfile&) = delete;
  ~OpProfile();

  /// On this thread.
  static bool is_running();

 private:
  friend class OpScope;

  Device& device_;
  OpTimes& times_;
  OpProfile* outer_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace voxwarp
