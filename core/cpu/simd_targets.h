// The instruction sets that vector kernels are compiled for. Include it before any Highway header.
// Each one costs compile time, and the kernels keep vectors in arrays, which rules out SVE and RVV.
//
// A file that names itself in HWY_TARGET_INCLUDE is included again by hwy/foreach_target.h for each
// set, with HWY_NAMESPACE as the set's own namespace. Only its part under HWY_ONCE exists once, and
// there HWY_DYNAMIC_DISPATCH calls the best version that the processor can run.
#pragma once

#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
