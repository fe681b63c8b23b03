#include "core/cpu/simd.h"

#include <oneapi/dnnl/dnnl.h>

#include <mutex>

#include "core/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/instruction_set.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

namespace voxwarp::cpu::HWY_NAMESPACE {

bool is_avx512() { return HWY_TARGET == HWY_AVX3; }

}  // namespace voxwarp::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace voxwarp::cpu {

HWY_EXPORT(is_avx512);

bool uses_avx512() { return HWY_DYNAMIC_DISPATCH(is_avx512)(); }

void follow_onednn_instruction_set() {
  static std::once_flag once;
  std::call_once(once, [] {
    const dnnl_cpu_isa_t limit = dnnl_get_effective_cpu_isa();
    // The mask is shared with a host program's Highway, so it changes only on the user's demand.
    if ((limit == dnnl_cpu_isa_avx2 || limit == dnnl_cpu_isa_avx2_vnni) && uses_avx512())
      hwy::DisableTargets(HWY_AVX3);
  });
}

}  // namespace voxwarp::cpu
#endif
