#pragma once

#include <gtest/gtest.h>

#include "tests/support/process.h"

namespace voxwarp::test {

/// Runs `train` in a folder of its own, with a model so small that an epoch takes milliseconds.
class Training : public testing::Test {
 protected:
  Training() {
    write_file(folder / "tiny.yaml", R"(
dataset:
  type: unpaired
  image_shape: [11, 12, 9]
  train: {dir: "builtin:unpaired/train", format: nifti, labeled: true}
  valid: {dir: "builtin:unpaired/valid", format: nifti, labeled: true}
train:
  backbone: {name: local, num_channel_initial: 1, extract_levels: [0, 1]}
  loss:
    image: {name: lncc, kernel_size: 3, smooth_nr: 1e-5, weight: 0.1}
    label: {name: dice}
    regularization: {name: bending, weight: 0.5}
  optimizer: {name: Adam, learning_rate: 1e-2}
  schedule: {name: cosine, warmup_steps: 3}
  preprocess: {batch_size: 3}
  epochs: 4
)");
  }

  static Arguments command(const std::string& name, const Arguments& more = {}) {
    return Arguments{"train", "--config", "tiny.yaml", "--gpu", "", "--exp_name", name} + more;
  }
  ProcessOptions here() const { return {folder.path()}; }
  ProcessResult train(const std::string& name, const Arguments& more = {}) const {
    return run(command(name, more), here());
  }

  std::filesystem::path run_folder(const std::string& name) const { return folder / "logs" / name; }
  std::filesystem::path saved(const std::string& name, const std::string& checkpoint) const {
    return run_folder(name) / "save" / (checkpoint + ".safetensors");
  }
  /// Without the timings.
  Table metrics(const std::string& name) const {
    Table rows = read_table(run_folder(name) / "metrics.csv");
    for (auto& row : rows) row.erase("seconds");
    return rows;
  }

  /// Byte for byte, in the last checkpoint and in the rows of metrics.csv.
  void expect_same_result(const std::string& name, const std::string& unbroken) const {
    EXPECT_TRUE(read_file(saved(name, "latest")) == read_file(saved(unbroken, "latest")));
    EXPECT_EQ(metrics(name), metrics(unbroken));
  }

  TemporaryFolder folder;
};

}  // namespace voxwarp::test
