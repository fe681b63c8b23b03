#pragma once

#include <gtest/gtest.h>

#include <memory>

#include "core/cuda/gpu.h"
#include "tests/cuda_double/simulation.h"

namespace voxwarp::test {

/// Starts each test with three sound cards, which are small so that they are quick to poison.
class SimulatedTest : public testing::Test {
 protected:
  SimulatedTest() {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    machine = {.cards = 3, .memory_bytes = std::size_t{256} << 20};
    simulated::take_convolutions();
  }

  static std::unique_ptr<Device> open_card(int index, const gpu::Numerics& numerics = {}) {
    return gpu::open(gpu::visible_cards().at(index), numerics);
  }

  /// `fault` begins with the sum after the next `sums`.
  void break_after(int sums, simulated::Fault fault) {
    machine.fault = fault;
    machine.fault_after = static_cast<int>(simulated::counts().sums) + sums;
  }

  simulated::Settings& machine = simulated::settings();
};

}  // namespace voxwarp::test
