#pragma once

#include <gtest/gtest.h>

#include "core/cpu/simd_targets.h"

// The list of targets has to come first.
#include <hwy/targets.h>

namespace voxwarp::test {

/// Runs `body` once with each instruction set that was compiled and that this processor has.
template <class Body>
void for_each_instruction_set(const Body& body) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace voxwarp::test
