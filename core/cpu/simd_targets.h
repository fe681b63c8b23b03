// The instruction sets that vector kernels are compiled for. Include it before any Highway header.
// Each one costs compile time, and the kernels keep vectors in arrays, which rules out SVE and RVV.
#pragma once

#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
