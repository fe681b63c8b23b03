// Takes the place of core/cuda/run_threads.cuh, and does the work at once.
#pragma once

#include <cstring>
#include <memory>

#include "core/gpu/launcher.h"
#include "tests/blocks/block_team.h"

namespace voxwarp::gpu {

template <class Body>
void run_threads(Device&, Index count, const Body& body) {
  for (Index thread = 0; thread < count; ++thread) body(thread);
}

template <class Body>
void run_blocks(Device&, Index blocks, const Body& body) {
  const auto shared = std::make_unique<typename Body::Shared>();
  for (int index = 0; index < blocks; ++index) {
    std::memset(static_cast<void*>(shared.get()), 0xff, sizeof *shared);
    test::on_each_thread([&](int thread) {
      test::ThreadOfBlock block(index, thread);
      body(block, *shared);
    });
  }
}

}  // namespace voxwarp::gpu
