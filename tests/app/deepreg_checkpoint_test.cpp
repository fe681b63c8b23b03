#include <gtest/gtest.h>

#include "deepreg/checkpoint.h"
#include "engine/checkpoint/safetensors.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;

class DeepRegRun : public testing::Test {
 protected:
  DeepRegRun() {
    fs::copy(source_folder() / "tests/reference/deepreg_run", run_.path(),
             fs::copy_options::recursive);
  }
  void change(const fs::path& file, const std::string& content) {
    fs::remove(file);
    write_file(file, content);
  }
  auto reading() {
    return [this] { read_deepreg_checkpoint(index_); };
  }

  TemporaryFolder run_;
  fs::path index_ = run_ / "save/ckpt-20.index";
  fs::path data_ = run_ / "save/ckpt-20.data-00000-of-00001";
};

TEST_F(DeepRegRun, IsFoundUnderEveryName) {
  write_file(run_ / "save/ckpt-3.index", "");
  for (const fs::path& name : {run_.path(), run_ / "save", run_ / "save/ckpt-20", index_, data_}) {
    EXPECT_EQ(find_deepreg_checkpoint(name), index_) << name;
  }
  EXPECT_EQ(find_deepreg_checkpoint(run_ / "test"), std::nullopt);
}

TEST_F(DeepRegRun, HasTheNamesAndShapesOfTheSameNetworkInTheReference) {
  const Checkpoint checkpoint = read_deepreg_checkpoint(index_);
  EXPECT_EQ(checkpoint.config.find("dataset")->find("orientation")->text, "as_stored");
  EXPECT_EQ(checkpoint.model.at("up.0.norm.num_batches_tracked"), (HostArray{{}, {1e6}}));
  int compared = 0;
  for (const auto& [name, array] :
       read_safetensors(source_folder() / "tests/reference/backbone_local.safetensors").arrays) {
    if (!name.starts_with("weight/")) continue;
    EXPECT_EQ(checkpoint.model.at(name.substr(7)).dims, array.dims) << name;
    ++compared;
  }
  EXPECT_EQ(compared, 15 * 5 + 3 * 2);
}

TEST_F(DeepRegRun, DamageIsNamed) {
  std::string bytes = read_file(data_);
  bytes[5000] ^= 1;
  change(data_, bytes);
  EXPECT_TRUE(fails_with(reading(), {"ckpt-20.data", "checksum"}));
  change(data_, bytes.substr(0, 100));
  EXPECT_TRUE(fails_with(reading(), {"cut short"}));
  fs::remove(data_);
  EXPECT_TRUE(fails_with(reading(), {"ckpt-20.data-00000-of-00001", "beside"}));
  bytes = read_file(index_);
  bytes[500] ^= 1;
  change(index_, bytes);
  EXPECT_TRUE(fails_with(reading(), {"ckpt-20.index", "checksum"}));
  fs::remove(run_ / "config.yaml");
  EXPECT_TRUE(fails_with(reading(), {"config.yaml", "one folder above"}));
}

TEST_F(DeepRegRun, UnevenLevelsBecomeThoseThatItsHeadsRead) {
  change(run_ / "config.yaml", "train: {backbone: {name: local, extract_levels: [0, 1, 3]}}");
  const Checkpoint checkpoint = read_deepreg_checkpoint(index_);
  EXPECT_TRUE(mentions(to_string(checkpoint.config), {"extract_levels: [0, 2, 3]"}));
  EXPECT_EQ(checkpoint.model.at("heads.3.weight").dims[1], 8);
}

NamedArrays translated(const std::string& path, const HostArray& array = {{1}, {0}}) {
  return translate_deepreg_variables(
      {{"model/_model/layer_with_weights-0/" + path + "/.ATTRIBUTES/VARIABLE_VALUE", array}},
      {2, {0}});
}

TEST(DeepRegVariables, OfUnetAndGlobalAreKnown) {
  for (const auto& [path, name] : std::map<std::string, std::string>{
           {"_encode_pools/1/_norm/gamma", "down.1.norm.weight"},
           {"_bottom_block/layer_with_weights-0/_layer/kernel", "encode.2.units.0.conv.weight"},
           {"_bottom_block/layer_with_weights-1/_norms/1/moving_variance",
            "encode.2.units.2.norm.running_var"},
           {"_decode_deconvs/0/_layer/kernel", "up.0.conv.weight"},
           {"_output_block/_dense/bias", "dense.bias"}}) {
    EXPECT_EQ(translated(path).begin()->first, name);
  }
  EXPECT_EQ(
      translated("_output_block/_dense/kernel", {{2, 3}, {1, 2, 3, 4, 5, 6}}).at("dense.weight"),
      (HostArray{{3, 2}, {1, 4, 2, 5, 3, 6}}));
  EXPECT_TRUE(
      fails_with([] { translated("my_layer/kernel"); }, {"my_layer", "local, unet and global"}));
}

}  // namespace
}  // namespace voxwarp::test
