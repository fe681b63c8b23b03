#include "core/cpu/cpu_device.h"
#include "core/cuda/gpu.h"
#include "voxwarp/runtime.h"

namespace voxwarp {

std::shared_ptr<Device> open_device(const DeviceOptions& options) {
  if (options.threads < 0) throw InputError("a device cannot have {} threads", options.threads);
  if (!options.gpu) return open_cpu({.threads = options.threads});
  const std::vector<gpu::Card> cards = gpu::visible_cards();
  if (*options.gpu < 0 || *options.gpu >= std::ssize(cards)) {
    throw InputError("there is no GPU {}: {} are visible, numbered from 0", *options.gpu,
                     cards.size());
  }
  gpu::expect_usable(cards[*options.gpu]);
  return gpu::open(cards[*options.gpu], {.is_wary = true});
}

}  // namespace voxwarp
