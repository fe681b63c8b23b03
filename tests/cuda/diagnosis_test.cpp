#include <cstdlib>

#include "core/cuda/cudnn.h"
#include "core/cuda/gpu_device.h"
#include "core/parallel/job.h"
#include "tests/cuda/simulated_test.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace voxwarp {
namespace {

using simulated::Fault;
using test::mentions;

class Diagnosis : public test::SimulatedTest {
 protected:
  /// A GPU that was asked for is an error that offers the CPU. Otherwise one line gives the cause,
  /// which is the first of the `parts`, and the CPU is used.
  static void expect_diagnosis(std::initializer_list<std::string_view> parts) {
    const auto ask = [] { Job({.gpus = {0}}); };
    EXPECT_TRUE(test::fails_with(ask, parts));
    EXPECT_TRUE(test::fails_with(ask, {"--gpu \"\""}));
    const test::CapturedLog log;
    EXPECT_EQ(Job({.most_replicas = 1}).device_kind(), DeviceKind::cpu);
    EXPECT_TRUE(mentions(log.text(), {"using the CPU", *parts.begin()}));
  }
};

TEST_F(Diagnosis, NoDriver) {
  machine.fault = Fault::no_driver;
  expect_diagnosis({"no NVIDIA driver"});
}

TEST_F(Diagnosis, OldDriver) {
  machine.fault = Fault::old_driver;
  expect_diagnosis({"too old: it supports CUDA 11.4",
                    CUDART_VERSION < 13000 ? "driver 525 or later" : "driver 580 or later"});
}

TEST_F(Diagnosis, StubInPlaceOfTheDriver) {
  machine.fault = Fault::stub_driver;
  expect_diagnosis({"stub of libcuda", "LD_LIBRARY_PATH"});
}

TEST_F(Diagnosis, DriverHalfUpdated) {
  machine.fault = Fault::mismatched_driver;
  expect_diagnosis({"different versions", "restart"});
}

TEST_F(Diagnosis, NoCard) {
  machine.cards = 0;
  unsetenv("CUDA_VISIBLE_DEVICES");
  expect_diagnosis({"finds no GPU", "nvidia-smi"});
  setenv("CUDA_VISIBLE_DEVICES", "7", 1);
  expect_diagnosis({"CUDA_VISIBLE_DEVICES=\"7\""});
  unsetenv("CUDA_VISIBLE_DEVICES");
}

TEST_F(Diagnosis, NoSuchIndex) {
  machine.cards = 2;
  EXPECT_TRUE(test::fails_with(
      [] {
        Job({.gpus = {0, 2}});
      },
      {"no GPU 2", "GPU 0 (simulated), GPU 1 (simulated)"}));
}

TEST_F(Diagnosis, NoCodeForTheCard) {
  machine.capability = 61;
  expect_diagnosis({"no code for GPU 0", "compute capability is 6.1"});
}

TEST_F(Diagnosis, BusyCard) {
  machine.fault = Fault::busy;
  expect_diagnosis({"busy or full"});
}

TEST_F(Diagnosis, NoCudnn) {
  machine.fault = Fault::no_cudnn;
  expect_diagnosis({"cuDNN cannot be loaded", "LD_LIBRARY_PATH"});
}

TEST_F(Diagnosis, CudnnWithoutItsParts) {
  const test::TemporaryFolder folder;
  std::filesystem::copy_file(VOXWARP_CUDNN, folder / "libcudnn-alone.so.9");
  // In another process, as a library is never unloaded.
  const auto load = [&] {
    const bool is_explained = test::fails_with(
        [&] { gpu::load_cudnn(folder / "libcudnn-alone.so.9"); }, {"incomplete", "libcudnn_graph"});
    std::_Exit(is_explained ? 0 : 1);
  };
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT(load(), testing::ExitedWithCode(0), "");
}

TEST_F(Diagnosis, CudnnThatHasDroppedTheCard) {
  machine.capability = 70;
  expect_diagnosis({"cuDNN 9.19.0 no longer supports GPU 0"});
}

TEST_F(Diagnosis, CudnnWithAWrongTf32) {
  machine.cudnn_version = 90800;
  EXPECT_EQ(Job({.gpus = {0}}).precision(), Precision::tf32);
  machine.cudnn_version = 91002;
  EXPECT_TRUE(test::fails_with([] { Job({.gpus = {0}, .precision = Precision::tf32}); },
                               {"cuDNN 9.10.2", "wrong 3D convolutions", "float32"}));
  Job({.gpus = {0}, .precision = Precision::mixed_bfloat16}).run([](Device& device, ReplicaGroup&) {
    const gpu::Numerics& numerics = gpu::GpuDevice::of(device).numerics();
    EXPECT_EQ(numerics.precision, Precision::mixed_bfloat16);
    EXPECT_EQ(numerics.of_float32_layers(), Precision::float32);
  });
  const test::CapturedLog log;
  EXPECT_EQ(Job({.gpus = {0}}).precision(), Precision::float32);
  EXPECT_TRUE(mentions(log.text(), {"computing in float32", "cuDNN 9.10.2"}));
}

TEST_F(Diagnosis, PrecisionThatTheCardsLack) {
  machine.capability = 75;
  EXPECT_TRUE(test::fails_with(
      [] {
        Job({.gpus = {0, 1, 2}, .precision = Precision::mixed_bfloat16});
      },
      {"simulated, compute capability 7.5 (x3)"}));
}

}  // namespace
}  // namespace voxwarp
