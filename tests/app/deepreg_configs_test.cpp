// DeepReg's own test configs and data, unchanged: each is trained and then predicted with.
#include <algorithm>

#include "tests/support/messages.h"
#include "tests/support/process.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;

/// The names of files in config/test, in the order in which they merge.
using Configs = std::vector<std::string>;

std::vector<Configs> every_combination() {
  std::vector<Configs> all{{"unpaired_nifti", "affine", "labeled"},
                           {"unpaired_nifti_multi_dirs", "ddf"},
                           {"unpaired_nifti_no_valid", "ddf"}};
  for (const std::string type : {"paired", "unpaired", "grouped"}) {
    for (const std::string& data : {type + "_nifti", type + "_h5"}) {
      all.push_back({data, "ddf", "conditional", "labeled"});
      for (const char* labels : {"labeled", "unlabeled"}) {
        all.push_back({data, "ddf", labels});
        all.push_back({data, "ddf", "dvf", labels});
      }
    }
  }
  return all;
}

class DeepRegConfigs : public testing::TestWithParam<Configs> {
 protected:
  static bool uses(const char* config) { return std::ranges::count(GetParam(), config) > 0; }
};

TEST_P(DeepRegConfigs, TrainAndPredict) {
  SKIP_WITHOUT_SHARED_DATA();
  const TemporaryFolder logs;
  const ProcessOptions in_their_folder{shared_folder() / "data/deepreg"};
  const Arguments common{"--gpu", "", "--log_dir", logs.path(), "--exp_name", "a"};
  Arguments train = Arguments{"train"} + common + Arguments{"--config_path"};
  for (const std::string& name : GetParam()) train.push_back("config/test/" + name + ".yaml");
  ASSERT_TRUE(exits_with(run(train, in_their_folder), 0));
  ASSERT_TRUE(exits_with(
      run(Arguments{"predict", "--ckpt_path", logs / "a/save/ckpt-2", "--split", "test"} + common,
          in_their_folder),
      0));

  const std::string id = read_table(logs / "a/prediction/metrics.csv").at(0).at("pair");
  const fs::path pair = logs / "a/test" / id;
  EXPECT_TRUE(fs::exists(pair / "moving_image.nii.gz"));
  EXPECT_EQ(fs::exists(pair / "ddf.nii.gz"), !uses("conditional"));
  EXPECT_EQ(fs::exists(pair / "dvf.nii.gz"), uses("dvf"));
  EXPECT_EQ(fs::exists(pair / "affine.txt"), uses("affine"));
  EXPECT_EQ(fs::exists(pair / "label_0/pred_fixed_label.nii.gz"), !uses("unlabeled"));
  EXPECT_EQ(fs::exists(logs / "a/prediction" / id / "transform.nii.gz"), !uses("conditional"));
  EXPECT_EQ(fs::exists(logs / "a/prediction" / id / "warped_label.nii.gz"), !uses("unlabeled"));
  const Table overall = read_table(logs / "a/test/metrics_stats_overall.csv");
  EXPECT_EQ(overall.at(1).at("image_ssd").empty(), uses("conditional"));
  EXPECT_EQ(overall.at(1).at("label_binary_dice").empty(), uses("unlabeled"));
}

INSTANTIATE_TEST_SUITE_P(, DeepRegConfigs, testing::ValuesIn(every_combination()),
                         [](const auto& test) {
                           std::string name;
                           for (const std::string& config : test.param) {
                             name += (name.empty() ? "" : "_") + config;
                           }
                           return name;
                         });

}  // namespace
}  // namespace voxwarp::test
