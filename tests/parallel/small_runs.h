// Short runs of the real program, on the built-in data, with replicas of any kind.
#pragma once

#include "tests/support/process.h"

namespace voxwarp::test {

/// Where a run computes.
struct Where {
  /// Such as --replicas 2.
  Arguments flags;
  bool uses_gpus = false;
  /// More than one go through mpirun.
  int processes = 1;
};

Where on_cpu(int replicas, int processes = 1);
/// On real GPUs if VOXWARP_TEST_DEVICE is gpu, and otherwise on simulated ones.
Where on_gpus(const std::string& list, int processes = 1);

/// The simulation has three. A build without CUDA has none.
int gpu_count();
bool gpus_are_simulated();
bool has_mpi();

class SmallRuns : public testing::Test {
 protected:
  SmallRuns();

  /// `arguments` begin with the command. Under MPI, process n leaves its id in the file pid-n.
  Arguments command(const Where& where, const Arguments& arguments) const;
  /// The shipped config on a small grid, for one epoch, unless `changes` to it say otherwise.
  Arguments training(const std::string& name, const Where& where, const Arguments& changes) const;
  /// Expects it to succeed.
  ProcessResult train(const std::string& name, const Where& where, const Arguments& changes) const;

  /// The model's arrays in the run's newest checkpoint, running statistics included, end to end.
  std::vector<float> weights(const std::string& name) const;
  Table metrics(const std::string& name) const;

  TemporaryFolder folder;
  ProcessOptions options;
};

double largest_difference(const std::vector<float>& a, const std::vector<float>& b);

}  // namespace voxwarp::test

#define SKIP_WITHOUT_GPUS(count)            \
  if (voxwarp::test::gpu_count() < (count)) \
  GTEST_SKIP() << "needs " << (count) << " GPUs, or CUDA to simulate them"
#define SKIP_WITHOUT_MPI() \
  if (!voxwarp::test::has_mpi()) GTEST_SKIP() << "needs MPI"
