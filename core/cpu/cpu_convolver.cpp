#include "core/cpu/cpu_convolver.h"

#include "core/error.h"

namespace voxwarp::cpu {

std::unique_ptr<Convolver> make_convolver(Device& device) {
  throw RunError("{} has no convolution", device.name());
}

}  // namespace voxwarp::cpu
