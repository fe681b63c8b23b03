// What every call shares: its errors, its messages and the device that it computes on. The library
// never prints to standard output, exits, or handles a signal.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace voxwarp {

namespace detail {
template <class... Args>
struct Format;
}

/// The input is wrong. The message names the file or key, what was found, what was expected and
/// what to do; lines after the first are indented by two spaces.
class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(detail::Format<std::type_identity_t<Args>...> format, Args&&... args);
};

/// The input was sound but the work could not be finished.
class RunError : public std::runtime_error {
 public:
  template <class... Args>
  explicit RunError(detail::Format<std::type_identity_t<Args>...> format, Args&&... args);
};

enum class Severity { info, warning };

using LogSink = std::function<void(Severity, const std::string&)>;

/// Returns the sink that was in place; the first one prints to standard error. A sink is called
/// from any thread, one call at a time.
LogSink set_log_sink(LogSink sink);

/// Some threads of the CPU, or one GPU, with a pool of memory. One thread uses a device at a time,
/// so threads that work at once each open their own. Using a GPU makes it that thread's current
/// CUDA device.
class Device;

struct DeviceOptions {
  /// Counted within CUDA_VISIBLE_DEVICES. Without it, the CPU.
  std::optional<int> gpu;
  /// Of the CPU; zero for all the cores that the process may use.
  int threads = 0;
};

/// A GPU that cannot be used is an InputError.
std::shared_ptr<Device> open_device(const DeviceOptions& options = {});

}  // namespace voxwarp
