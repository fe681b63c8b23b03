#include "core/ops/resample.h"

#include "core/launch.h"
#include "core/profile.h"

namespace voxwarp {

void resample(Device& device, Extent extent, const kernels::Resample& kernel) {
  const OpScope op("resampling");
  if (kernel.reading == kernels::Reading::cubic || kernel.reading == kernels::Reading::label)
    return launch(device, {1, extent, 1}, kernels::ResampleWidely{kernel});
  launch(device, {1, extent, 1}, kernel);
}

void resample(Device& device, Extent extent, const kernels::ChainDisplacement& kernel) {
  const OpScope op("resampling");
  launch(device, {1, extent, 1}, kernel);
}

}  // namespace voxwarp
