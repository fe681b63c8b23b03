#pragma once

#include <memory>
#include <optional>

#include "core/cuda/gpu.h"
#include "core/cuda/runtime.h"
#include "core/gpu/accelerator.h"
#include "core/memory_pool.h"
#include "core/parallel/processes.h"

namespace voxwarp::gpu {

class Recording;
class Uploader;

/// Takes part in a device's waits, which work that depends on other replicas could make endless.
class WaitObserver {
 public:
  virtual ~WaitObserver() = default;
  /// Throws to give up.
  virtual void still_waiting(Seconds waited) = 0;
  virtual void all_work_done() = 0;
};

/// One stream on one card.
class GpuDevice final : public Accelerator {
 public:
  /// Without a `stream`, it makes its own.
  GpuDevice(const Card& card, const Numerics& numerics, std::optional<cudaStream_t> stream = {});
  ~GpuDevice() override;

  /// `device` must be a GPU.
  static GpuDevice& of(Device& device) { return static_cast<GpuDevice&>(device); }

  const Card& card() const { return card_; }
  const Numerics& numerics() const { return numerics_; }
  /// With all the earlier work on it.
  cudaStream_t stream() {
    flush();
    return stream_;
  }

  /// Null for none.
  void set_wait_observer(WaitObserver* observer) { observer_ = observer; }
  void wait_for(cudaEvent_t event);

  std::string name() const override { return name_of(card_); }
  void make_current() override;
  MemoryPool& memory() override { return pool_; }
  Convolver& convolver() override;
  void upload(void* destination, const void* host, std::size_t bytes) override;
  void download(void* host, const void* source, std::size_t bytes) override;
  void copy(void* destination, const void* source, std::size_t bytes) override;

  void synchronize() override;
  std::size_t own_bytes() const override { return card_.memory_bytes; }
  std::function<void()> record(const std::function<void()>& work) override;
  void on_host(const std::function<void()>& action) override;

 private:
  void fill_with_zeros(void* destination, std::size_t bytes) override;
  void expect_no_recording(const char* what) const;
  template <class Query>
  void wait(const Query& query);

  Card card_;
  Numerics numerics_;
  Stream own_stream_;
  cudaStream_t stream_;
  std::unique_ptr<MemorySource> source_;
  MemoryPool pool_;
  std::unique_ptr<Uploader> uploader_;
  PinnedMemory downloads_;
  std::unique_ptr<Convolver> convolver_;
  WaitObserver* observer_ = nullptr;
  /// Only during `record`.
  Recording* recording_ = nullptr;
};

}  // namespace voxwarp::gpu
