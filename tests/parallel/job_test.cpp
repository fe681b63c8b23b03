#include "core/parallel/job.h"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "app/launch.h"
#include "core/memory_pool.h"
#include "core/parallel/precision_check.h"
#include "core/parallel/replica_group.h"
#include "tests/support/messages.h"

namespace voxwarp {
namespace {

using test::fails_with;
using test::mentions;

void run_on(int replicas, const std::function<void(Device&, ReplicaGroup&)>& body) {
  Job({.cpu_replicas = replicas}).run(body);
}

TEST(Job, RunsEachRankOnceWithItsShareOfTheThreads) {
  Job job({.cpu_replicas = 3, .threads = 7});
  EXPECT_EQ(job.replicas(), 3);
  EXPECT_TRUE(job.writes());
  std::atomic<int> ranks_seen = 0;
  job.run([&](Device& device, ReplicaGroup& group) {
    ranks_seen += 1 << group.rank();
    EXPECT_EQ(group.size(), 3);
    EXPECT_EQ(device.name(), "CPU, 2 threads");
    EXPECT_EQ(device.name(), job.device_names()[group.rank()]);
  });
  EXPECT_EQ(ranks_seen, 0b111);
}

TEST(Job, AddsInRankOrderWhoeverArrivesFirst) {
  // In float, (1e8 + -1e8) + 1 is 1, and any other grouping gives 0.
  const std::vector<float> terms{1e8F, -1e8F, 1};
  run_on(3, [&](Device& device, ReplicaGroup& group) {
    for (int late = 0; late < 3; ++late) {
      const Tensor sum = Tensor::from_host<float>(device, Shape::vector(1), {terms[group.rank()]});
      if (group.rank() == late) std::this_thread::sleep_for(std::chrono::milliseconds(2));
      group.all_reduce(sum);
      EXPECT_EQ(sum.to_host()[0], 1);
    }
  });
}

template <class Error>
testing::AssertionResult is_rethrown_from_replica_1() {
  const auto body = [](Device&, ReplicaGroup& group) {
    if (group.rank() == 1) throw Error("the real cause");
    for (;;) barrier(group);
  };
  return fails_with<Error>([&] { run_on(3, body); }, {"the real cause"});
}

TEST(Job, RethrowsTheFirstErrorWithItsType) {
  EXPECT_TRUE(is_rethrown_from_replica_1<InputError>());
  EXPECT_TRUE(is_rethrown_from_replica_1<OutOfMemory>());
}

TEST(Job, NamesCollectivesThatDoNotMatch) {
  const auto unequal_counts = [](Device& device, ReplicaGroup& group) {
    group.all_reduce(Tensor::zeros(device, Shape::vector(4 + group.rank())));
  };
  EXPECT_TRUE(fails_with<std::logic_error>([&] { run_on(2, unequal_counts); },
                                           {"replica 0 sums 4 float32", "replica 1 sums 5"}));
  const auto one_leaves = [](Device&, ReplicaGroup& group) {
    if (group.rank() == 0) barrier(group);
  };
  EXPECT_TRUE(
      fails_with<std::logic_error>([&] { run_on(2, one_leaves); }, {"replica 1 has finished"}));
}

TEST(Job, WaitsForAStuckReplicaUnlessTheRequestEndsTheProcess) {
  for (const bool has_handler : {false, true}) {
    JobRequest request{.cpu_replicas = 2, .timeouts = {.grace = Seconds(0.01)}};
    std::atomic<int> reports = 0;
    if (has_handler) request.on_stuck_replica = [&](const auto&, Seconds) { ++reports; };
    std::atomic<bool> has_started = false;
    std::atomic<bool> has_returned = false;
    const auto body = [&](Device&, ReplicaGroup& group) {
      if (group.rank() == 0) {
        while (!has_started) std::this_thread::yield();
        throw RunError("the real cause");
      }
      has_started = true;
      do {
        std::this_thread::sleep_for(std::chrono::milliseconds(300));
      } while (has_handler && reports == 0);
      has_returned = true;
    };
    EXPECT_TRUE(fails_with<RunError>([&] { Job(request).run(body); }, {"the real cause"}));
    EXPECT_TRUE(has_returned);
    EXPECT_EQ(reports, has_handler ? 1 : 0);
  }
}

TEST(Job, StartsNoMpiUnderSlurmUnlessItIsConnected) {
  setenv("SLURM_PROCID", "2", 1);
  setenv("SLURM_STEP_NUM_TASKS", "4", 1);
  EXPECT_EQ(launched_as().count, 4);
  Job job({.cpu_replicas = 2});
  job.run([](Device&, ReplicaGroup& group) { barrier(group); });
  unsetenv("SLURM_PROCID");
  unsetenv("SLURM_STEP_NUM_TASKS");
  EXPECT_EQ(job.replicas(), 2);
  EXPECT_TRUE(job.writes());
  EXPECT_EQ(dlsym(RTLD_DEFAULT, "voxwarp_start_transport"), nullptr);
}

TEST(Job, OfTheProgramEndsTheProcessWhenAReplicaHangs) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto hang = [] {
    JobRequest request = launched_job_request();
    request.cpu_replicas = 2;
    request.timeouts = {Seconds(2), Seconds(0.1)};
    Job job(request);
    job.run([](Device&, ReplicaGroup& group) {
      if (group.rank() == 1) std::this_thread::sleep_for(std::chrono::hours(1));
      barrier(group);
    });
  };
  EXPECT_EXIT(hang(), testing::ExitedWithCode(1), "waiting 2 s for replica 1");
}

TEST(Job, FindsOneDifferingBit) {
  const auto body = [](Device& device, ReplicaGroup& group) {
    std::vector<float> values{1, 2, 0};
    expect_equal_on_all_replicas(group, Tensor::from_host(device, Shape::vector(3), values), "ok");
    if (group.rank() == 2) values[2] = -0.0F;
    expect_equal_on_all_replicas(group, Tensor::from_host(device, Shape::vector(3), values),
                                 "the weights");
  };
  EXPECT_TRUE(fails_with<RunError>([&] { run_on(3, body); }, {"the weights of replica 2"}));
}

TEST(PrecisionCheck, UsesFloat32OnTheCpuAndSaysSo) {
  const test::CapturedLog log;
  EXPECT_EQ(Job({.cpu_replicas = 1}).precision(), Precision::float32);
  EXPECT_EQ(log.text(), "");
  EXPECT_EQ(Job({.cpu_replicas = 2, .precision = Precision::mixed_float16}).precision(),
            Precision::float32);
  EXPECT_EQ(log.text(), "mixed_float16 is for GPUs; the CPU computes in float32\n");
}

TEST(PrecisionCheck, JudgesTheCardsTogether) {
  const gpu::Card a100{.name = "A100", .capability = 80};
  const gpu::Card t4{.name = "Tesla T4", .capability = 75};
  const gpu::Card gtx{.name = "GeForce GTX 1660", .capability = 75};
  EXPECT_EQ(describe_cards({a100, t4, a100, a100, a100}),
            "A100, compute capability 8.0 (x4); Tesla T4, compute capability 7.5");

  const test::CapturedLog log;
  EXPECT_EQ(choose_precision({}, {a100, a100}), Precision::tf32);
  EXPECT_EQ(choose_precision({}, {a100, t4}), Precision::float32);
  EXPECT_EQ(choose_precision(Precision::mixed_float16, {a100, t4}), Precision::mixed_float16);
  EXPECT_EQ(log.text(), "");
  EXPECT_EQ(choose_precision(Precision::tf32, {t4, t4}), Precision::float32);
  EXPECT_EQ(choose_precision(Precision::mixed_float16, {gtx}), Precision::mixed_float16);
  EXPECT_TRUE(mentions(log.text(), {"no tf32 on Tesla T4, compute capability 7.5 (x2)",
                                    "no tensor cores on GeForce GTX 1660"}));
  EXPECT_TRUE(fails_with(
      [&] {
        choose_precision(Precision::mixed_bfloat16, {a100, t4});
      },
      {"8.0 or later", "Tesla T4", "mixed_float16"}));
}

}  // namespace
}  // namespace voxwarp
