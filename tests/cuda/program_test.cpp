// The three programs that a build with CUDA has: the real one, the simulated one and one without.
#include <fstream>

#include "tests/support/messages.h"
#include "tests/support/process.h"

namespace voxwarp::test {
namespace {

ProcessResult run_simulated(const Arguments& arguments, ProcessOptions options = {}) {
  options.environment.emplace("VOXWARP_SIMULATED_MEMORY_MB", "256");
  return run(Arguments{"voxwarp-simulated"} + arguments, options);
}

Arguments small_bench() {
  return {"bench",   "--config", "unpaired_labeled_ddf.yaml", "--shape", "8", "8", "8",
          "--steps", "1"};
}

TEST(Devices, ListsTheCardsAndSaysThatTheyAreSimulated) {
  const ProcessResult result =
      run_simulated({"devices"}, {.environment = {{"VOXWARP_SIMULATED_CAPABILITY", "75"}}});
  EXPECT_TRUE(exits_with(result, 0, {"GPUs are simulated"}));
  EXPECT_TRUE(mentions(result.out, {"cuDNN   9.19.0", "GPU 1   simulated, compute capability 7.5",
                                    "precisions: float32, tf32 (no faster), mixed_float16\n"}));
}

TEST(Devices, SelfTestPassesOnSoundCards) {
  const ProcessResult result = run_simulated({"devices", "--self-test"});
  EXPECT_TRUE(exits_with(result, 0));
  EXPECT_TRUE(mentions(result.out, {"mixed_bfloat16", "Sums over the 2 GPUs", "passed"}));
}

TEST(Devices, SelfTestFindsWrongConvolutionsAndWrongSums) {
  const auto self_test_with = [](const char* fault) {
    return run_simulated({"devices", "--self-test"},
                         {.environment = {{"VOXWARP_SIMULATED_FAULT", fault}}});
  };
  const ProcessResult result = self_test_with("wrong_16_bits");
  EXPECT_TRUE(exits_with(result, 1, {"the self-test failed"}));
  EXPECT_TRUE(mentions(result.out, {"FAILED"}));
  EXPECT_TRUE(exits_with(self_test_with("leaks_tf32"), 1, {"the self-test failed"}));
  EXPECT_TRUE(exits_with(self_test_with("link_corrupts"), 1, {"a trial sum"}));
}

// With every card hidden, so that this holds on any machine.
TEST(RealProgram, RunsWithoutAGpuAndSaysWhy) {
  const ProcessOptions hidden{.environment = {{"CUDA_VISIBLE_DEVICES", ""}}};
  const ProcessResult devices = run({"voxwarp", "devices"}, hidden);
  EXPECT_TRUE(exits_with(devices, 0));
  EXPECT_TRUE(mentions(devices.out, {"GPUs    none: "}));
  EXPECT_TRUE(exits_with(run({"voxwarp", "devices", "--self-test"}, hidden), 2));
  const Arguments bench = Arguments{"voxwarp"} + small_bench();
  EXPECT_TRUE(exits_with(run(bench, hidden), 0, {"using the CPU: "}));
  EXPECT_TRUE(exits_with(run(bench + Arguments{"--gpu", "0"}, hidden), 2, {"--gpu \"\""}));
}

// Without it, the real cuDNN aborts the process at its first plan.
TEST(RealProgram, SaysThatCudnnNeedsCublas) {
  const TemporaryFolder folder;
  for (const char* name : {"libcublasLt.so.12", "libcublasLt.so.13"}) {
    std::ofstream(folder / name) << "not a library";
  }
  const ProcessResult result =
      run({"voxwarp", "devices"}, {.environment = {{"LD_LIBRARY_PATH", folder.path()}}});
  EXPECT_TRUE(mentions(result.out, {"cuDNN needs cuBLAS", "toolkit on LD_LIBRARY_PATH"}));
}

// The loader lists each library that is looked for, and the runtime's first call looks for the
// driver.
TEST(RealProgram, TouchesCudaOnlyWhenTheFlagsCallForIt) {
  const auto touches_cuda = [](const Arguments& arguments) {
    const std::string log =
        run(Arguments{"voxwarp"} + arguments, {.environment = {{"LD_DEBUG", "libs"}}}).err;
    return mentions(log, {"libcuda.so"}) || mentions(log, {"libcudnn"}) ||
           mentions(log, {"libnccl"});
  };
  EXPECT_TRUE(touches_cuda({"devices"}));
  EXPECT_FALSE(touches_cuda({"--version"}));
  EXPECT_FALSE(touches_cuda({"train", "--help"}));
  const TemporaryFolder logs;
  EXPECT_FALSE(touches_cuda({"train", "--config", "unpaired_labeled_ddf.yaml", "--gpu", "", "--set",
                             "dataset.image_shape=[8, 8, 8]", "train.epochs=1", "--log_dir",
                             logs.path(), "--exp_name", "run"}));
  EXPECT_TRUE(exists(logs / "run/metrics.csv"));
}

TEST(ProgramWithoutCuda, EstimatesAStepAndCallsItThat) {
  const Arguments bench{"voxwarp-without-cuda", "bench", "--config", "unpaired_labeled_ddf.yaml",
                        "--estimate"};
  const ProcessResult result = run(bench);
  EXPECT_TRUE(exits_with(result, 0, {"ESTIMATE", "convolution", "lncc"}));
  EXPECT_TRUE(mentions(result.out, {"estimated_seconds_per_step", "launches"}));
  EXPECT_TRUE(exits_with(run(bench + Arguments{"--gpu", "0"}), 2, {"--estimate", "--gpu"}));
}

TEST(ProgramWithoutCuda, SaysSo) {
  const Arguments bench = Arguments{"voxwarp-without-cuda"} + small_bench();
  EXPECT_TRUE(exits_with(run(bench + Arguments{"--gpu", "0"}), 2,
                         {"built without CUDA", "--require-cuda", "--gpu \"\""}));
  EXPECT_TRUE(exits_with(run(bench), 0, {"using the CPU: this voxwarp was built without CUDA"}));
}

}  // namespace
}  // namespace voxwarp::test
