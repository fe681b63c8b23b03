#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>

namespace voxwarp {

class Convolver;
class MemoryPool;

enum class DeviceKind { cpu, gpu };

/// Where one replica computes: a share of the CPU's threads, or one stream on one GPU, with a
/// memory pool of its own. Work runs in the order it was given. One thread uses a device at a
/// time, and the device outlives its tensors.
class Device {
 public:
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  DeviceKind kind() const { return kind_; }
  /// "CPU, 2 threads" or "GPU 1 (NVIDIA A100)".
  virtual std::string name() const = 0;

  /// Prepares the calling thread. Call it before a thread's first use of this device.
  virtual void make_current() = 0;

  virtual MemoryPool& memory() = 0;
  virtual Convolver& convolver() = 0;

  /// Does not wait for earlier work, and `host` may be reused as soon as it returns.
  virtual void upload(void* destination, const void* host, std::size_t bytes) = 0;
  /// Waits for earlier work.
  virtual void download(void* host, const void* source, std::size_t bytes) = 0;
  virtual void copy(void* destination, const void* source, std::size_t bytes) = 0;
  virtual void zero(void* destination, std::size_t bytes) = 0;
  virtual void synchronize() = 0;

  /// The T that `make()` returned the first time this key was asked for: for tables that an op
  /// derives from its options and keeps in device memory.
  template <class T, class Make>
  const T& cached(const std::string& key, const Make& make) {
    std::shared_ptr<const void>& entry = cache_[key];
    if (!entry) entry = std::make_shared<const T>(make());
    return *static_cast<const T*>(entry.get());
  }

 protected:
  explicit Device(DeviceKind kind) : kind_(kind) {}

  /// A derived destructor calls this while its pool still exists.
  void clear_cache() { cache_.clear(); }

 private:
  DeviceKind kind_;
  std::map<std::string, std::shared_ptr<const void>> cache_;
};

}  // namespace voxwarp
