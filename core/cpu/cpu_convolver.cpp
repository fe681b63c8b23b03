#include "core/cpu/cpu_convolver.h"

#include "core/cpu/convolution/onednn.h"

namespace voxwarp::cpu {

std::unique_ptr<Convolver> make_convolver(Device& /*device*/) { return make_onednn_convolver(); }

}  // namespace voxwarp::cpu
