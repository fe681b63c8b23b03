#include "core/cpu/cpu_device.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "core/cpu/convolution/method.h"
#include "core/cpu/simd.h"
#include "core/cpu/threads.h"
#include "core/memory_pool.h"

namespace voxwarp {
namespace {

constexpr Index kBytesPerThread = Index{1} << 18;

// Sanitizers know the bounds only of what malloc hands out, so there each tensor is such a block.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kUsesHeap = true;
#else
constexpr bool kUsesHeap = false;
#endif

/// Pages cost nothing until they are touched, and blocks merge only within a segment, so a large
/// one lowers the peak. But a limit on address space, or strict overcommit, charges for all of it.
std::size_t segment_bytes() {
  if (kUsesHeap) return MemoryPool::kUnpooled;
  constexpr std::size_t kModest = std::size_t{1} << 30;
  constexpr int kStrictOvercommit = 2;
  int overcommit = 0;
  std::ifstream("/proc/sys/vm/overcommit_memory") >> overcommit;
  const auto is_limited = [](auto resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
  };
  if (overcommit == kStrictOvercommit || is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
    return kModest;
  return std::max<std::size_t>(kModest, sysconf(_SC_PHYS_PAGES) / 2 * sysconf(_SC_PAGESIZE));
}

class HostMemory final : public MemorySource {
 public:
  std::byte* reserve(std::size_t bytes) override {
    if (kUsesHeap) {
      return static_cast<std::byte*>(
          memalign(MemoryPool::kAlignment, bytes + cpu::kReadableBytesPastEnd));
    }
    void* pages = mmap(nullptr, bytes + cpu::kReadableBytesPastEnd, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return nullptr;
    madvise(pages, bytes, MADV_HUGEPAGE);
    return static_cast<std::byte*>(pages);
  }
  void release(std::byte* segment, std::size_t bytes) noexcept override {
    if (kUsesHeap) return std::free(segment);
    munmap(segment, bytes + cpu::kReadableBytesPastEnd);
  }
  void discard(std::byte* start, std::size_t bytes) noexcept override {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    if (void* first = start; std::align(page, page, first, bytes) != nullptr)
      madvise(first, bytes / page * page, MADV_DONTNEED);
  }
  std::string describe() const override { return "the CPU"; }
};

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(const CpuOptions& options)
      : Device(DeviceKind::cpu),
        threads_(options.threads > 0 ? options.threads : cpu::available_cores()),
        kernels_(options.kernels),
        pool_(host_memory_, segment_bytes()) {}
  ~CpuDevice() override { clear_cache(); }

  CpuKernels kernels() const { return kernels_; }

  std::string name() const override {
    return fmt::format("CPU, {} thread{}", threads_, threads_ == 1 ? "" : "s");
  }
  void make_current() override { cpu::use_threads(threads_); }
  MemoryPool& memory() override { return pool_; }
  Convolver& convolver() override {
    const auto choose = kernels_ == CpuKernels::tuned ? cpu::choose_method : cpu::plain_method;
    if (!convolver_) convolver_ = cpu::make_convolver(choose);
    return *convolver_;
  }

  void upload(void* destination, const void* host, std::size_t bytes) override {
    copy(destination, host, bytes);
  }
  void download(void* host, const void* source, std::size_t bytes) override {
    copy(host, source, bytes);
  }
  void copy(void* destination, const void* source, std::size_t bytes) override {
    cpu::parallel_for(static_cast<Index>(bytes), kBytesPerThread, [&](Index begin, Index end) {
      std::memcpy(static_cast<std::byte*>(destination) + begin,
                  static_cast<const std::byte*>(source) + begin, end - begin);
    });
  }
  void zero(void* destination, std::size_t bytes) override {
    cpu::parallel_for(static_cast<Index>(bytes), kBytesPerThread, [&](Index begin, Index end) {
      std::memset(static_cast<std::byte*>(destination) + begin, 0, end - begin);
    });
  }
  void synchronize() override {}

 private:
  int threads_;
  CpuKernels kernels_;
  HostMemory host_memory_;
  MemoryPool pool_;
  std::unique_ptr<Convolver> convolver_;
};

}  // namespace

std::unique_ptr<Device> open_cpu(const CpuOptions& options) {
  cpu::follow_onednn_instruction_set();
  auto device = std::make_unique<CpuDevice>(options);
  device->make_current();
  return device;
}

CpuKernels cpu_kernels(const Device& device) {
  return static_cast<const CpuDevice&>(device).kernels();
}

}  // namespace voxwarp
