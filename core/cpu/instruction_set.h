#pragma once

namespace voxwarp::cpu {

/// Makes our vector kernels keep to AVX2 when oneDNN does, so that ONEDNN_MAX_CPU_ISA=AVX2 limits
/// the whole program.
void follow_onednn_instruction_set();

/// Whether our vector kernels do, after that limit.
bool uses_avx512();

}  // namespace voxwarp::cpu
