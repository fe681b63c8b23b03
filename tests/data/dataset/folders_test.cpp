#include <gtest/gtest.h>

#include <set>

#include "data/dataset/named_files.h"
#include "tests/data/made_data.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

class Folders : public testing::Test {
 protected:
  Dataset open(Names keys = {}) const {
    keys.insert(keys.begin(), "train.dir=" + root.path().string());
    return open_with(keys, {.splits = kSplits});
  }

  /// "<image> <label>" for each scan, from the root.
  Names listing(const Dataset& dataset, SplitName name = SplitName::train) const {
    const Split& split = *dataset.split(name);
    Names lines;
    for (int scan = 0; scan < split.scan_count(); ++scan) {
      const ScanFiles& files = split.scan_files(scan);
      lines.push_back(files.image.path.lexically_relative(root.path()));
      if (files.label) lines.back() += " " + files.label->path.filename().string();
    }
    return lines;
  }

  testing::AssertionResult refuses(const Names& keys,
                                   std::initializer_list<std::string_view> parts) const {
    return fails_with([&] { open(keys); }, parts);
  }

  TemporaryFolder root;
  CapturedLog log;
};

TEST_F(Folders, NamesMatchAcrossCaseAccentsAndExtensions) {
  write_noise(root / "Images/Case 1.nii.gz");
  write_ids(root / "LABELS/case 1.nrrd");
  write_noise(root / "Images/Z\u00e9lie.mha");
  write_ids(root / "LABELS/Ze\u0301lie.nii");
  write_noise(root / "Images/site.b/x.v2.nii");
  write_ids(root / "LABELS/site.b/x.v2.nii.gz");
  fs::rename(root / "Images/site.b/x.v2.nii", root / "Images/site.b/x.v2.NII");
  EXPECT_EQ(listing(open()),
            (Names{"Images/Case 1.nii.gz case 1.nrrd", "Images/Z\u00e9lie.mha Ze\u0301lie.nii",
                   "Images/site.b/x.v2.NII x.v2.nii.gz"}));
  EXPECT_EQ(log.text(), "");
}

TEST_F(Folders, NamesInAnyScriptMatchHoweverTheyAreComposed) {
  const auto matches = [](const std::string& image, const std::string& file) {
    return match_by_name({{image, {"image"}}}, {{file, {"file"}}}).by_image.contains(image);
  };
  EXPECT_TRUE(matches("Nguy\u1ec5n", "nguye\u0302\u0303n"));
  EXPECT_TRUE(matches("\u304c", "\u304b\u3099"));
  EXPECT_FALSE(matches("\u304c", "\u304b"));
  // Latin-1.
  EXPECT_TRUE(matches("M\xfcller", "m\xfcller"));
  EXPECT_FALSE(matches("M\xfcller", "M\xf6ller"));
}

TEST_F(Folders, ALabelNeverGoesToAnotherImageOfALikeName) {
  for (const char* name : {"Rene.nii", "Ren\u00e9.nii", "Zoe.nii", "Zo\u00eb.nii"}) {
    write_noise(root / "images" / name);
  }
  write_ids(root / "labels/Ren\u00e9.nii");
  write_ids(root / "labels/zo\u00e9.nii");
  EXPECT_EQ(listing(open()), (Names{"images/Rene.nii", "images/Ren\u00e9.nii Ren\u00e9.nii",
                                    "images/Zoe.nii", "images/Zo\u00eb.nii"}));
  EXPECT_TRUE(mentions(log.text(), {"no image has the name of", "zo\u00e9.nii"}));
}

TEST_F(Folders, HiddenAndSidecarFilesArePassedOver) {
  write_labelled(root.path(), {"a", "b"});
  for (const char* name : {"._a.nii", ".DS_Store", "a.json", "a.bval", "Thumbs.db", "README",
                           ".trash/c.nii", "__MACOSX/._a.nii"}) {
    write_file(root / "images" / name, "not a volume");
  }
  EXPECT_EQ(listing(open()), (Names{"images/a.nii a.nii", "images/b.nii b.nii"}));
}

TEST_F(Folders, LinksAreFollowedButNotInCircles) {
  write_noise(root / "store/one/a.nii");
  write_noise(root / "store/b.nii");
  fs::create_directory(root / "images");
  fs::create_directory_symlink(root / "store/one", root / "images/linked");
  fs::create_directory_symlink(root / "images", root / "store/one/back");
  fs::create_symlink("../store/b.nii", root / "images/b.nii");
  EXPECT_EQ(listing(open()), (Names{"images/b.nii", "images/linked/a.nii"}));
  fs::create_symlink("gone.nii", root / "images/c.nii");
  EXPECT_TRUE(refuses({}, {"c.nii is a link that leads nowhere"}));
}

TEST_F(Folders, AFolderOfBareImagesIsAnUnlabelledSplit) {
  for (const char* name : {"a.nii", "b.nii", "old/c.nii"}) write_noise(root / name);
  EXPECT_EQ(listing(open()), (Names{"a.nii", "b.nii"}));
}

TEST_F(Folders, NnUnetLayoutGivesEachModalityAsAChannel) {
  for (const std::string name : {"liver_7", "liver_8"}) {
    write_noise(root / "imagesTr" / (name + "_0000.nii"));
    write_noise(root / "imagesTr" / (name + "_0001.nii"));
    write_ids(root / "labelsTr" / (name + ".nii"));
    write_noise(root / "imagesTs" / (name + "0_0000.nii"));
    write_noise(root / "imagesTs" / (name + "0_0001.nii"));
  }
  const Dataset dataset = open({"test.dir=" + root.path().string()});
  EXPECT_EQ(listing(dataset), (Names{"imagesTr/liver_7_0000.nii liver_7.nii",
                                     "imagesTr/liver_8_0000.nii liver_8.nii"}));
  EXPECT_EQ(listing(dataset, SplitName::test),
            (Names{"imagesTs/liver_70_0000.nii", "imagesTs/liver_80_0000.nii"}));
  EXPECT_EQ(dataset.split(SplitName::train)->scan_files(1).more_channels,
            std::vector<VolumeSource>{root / "imagesTr/liver_8_0001.nii"});
}

TEST_F(Folders, DecathlonCasesWithFourDigitsAreNotModalities) {
  for (const char* name : {"amos_0000.nii", "amos_0001.nii"}) {
    write_noise(root / "imagesTr" / name);
    write_ids(root / "labelsTr" / name);
  }
  EXPECT_EQ(listing(open()), (Names{"imagesTr/amos_0000.nii amos_0000.nii",
                                    "imagesTr/amos_0001.nii amos_0001.nii"}));
}

TEST_F(Folders, LabelsMayCoverOnlySomeScans) {
  write_labelled(root.path(), {"a", "c"});
  for (const char* name : {"b.nii", "d.nii", "e.nii", "f.nii"}) write_noise(root / "images" / name);
  write_ids(root / "labels/d_seg.nii");
  const Split split = *open({"train.labeled=true"}).split(SplitName::train);
  const PlacedPair pair = split.load(split.evaluation_items().front());
  EXPECT_TRUE(pair.moving.label && !pair.fixed.label);
  EXPECT_TRUE(mentions(log.text(), {"2 of 6 scans have labels", "no image has the name", "d_seg"}));
  EXPECT_FALSE(open({"train.labeled=false"}).split(SplitName::train)->has_labels());
}

TEST_F(Folders, SeveralFoldersFollowOneAnother) {
  write_labelled(root / "z", {"a"});
  write_labelled(root / "y", {"a", "b"});
  EXPECT_EQ(listing(open({"train.dir=" + (root / "z").string() + "," + (root / "y").string()})),
            (Names{"z/images/a.nii a.nii", "y/images/a.nii a.nii", "y/images/b.nii b.nii"}));
}

TEST_F(Folders, ACsvTakesPrecedenceAndReadsEachScanOnce) {
  write_labelled(root.path(), {"a", "b", "c", "d"});
  write_file(
      root / "pairs.csv",
      "id,fixed,moving\nfirst,images/a.nii,images/b.nii\nsecond,images/c.nii,images/a.nii\n");
  const Dataset dataset = open({"train.pairs=" + (root / "pairs.csv").string()});
  EXPECT_EQ(listing(dataset), (Names{"images/b.nii", "images/a.nii", "images/c.nii"}));
  const Split& split = *dataset.split(SplitName::train);
  const PairItem last = split.evaluation_items().back();
  EXPECT_EQ(split.pair_id(last), "second");
  EXPECT_EQ(std::pair(last.moving, last.fixed), std::pair(1, 2));
}

TEST_F(Folders, EveryScanMovesOntoTheAtlas) {
  write_labelled(root.path(), {"a", "b", "c"});
  write_noise(root / "atlas.nii");
  write_ids(root / "atlas_label.nii");
  const Split split = *open({"atlas.image=" + (root / "atlas.nii").string(),
                             "atlas.label=" + (root / "atlas_label.nii").string()})
                           .split(SplitName::train);
  std::set<int> moved;
  const auto batches = split.training_batches(0, 0, 3);
  for (const PairItem& item : batches.at(0)) {
    EXPECT_EQ(split.scan_files(item.fixed).label->path.filename(), "atlas_label.nii");
    moved.insert(item.moving);
  }
  EXPECT_EQ(moved, (std::set{0, 1, 2}));
}

TEST_F(Folders, LabelsThatNeverMeetAreReported) {
  write_labelled(root.path(), {"a", "b"});
  write_noise(root / "atlas.nii");
  const std::string bare_atlas = "atlas=" + (root / "atlas.nii").string();
  EXPECT_TRUE(refuses({bare_atlas, "train.labeled=true"}, {"no pair has one for both"}));
  open({bare_atlas});
  EXPECT_TRUE(mentions(log.text(), {"no pair has one for both"}));
}

TEST_F(Folders, AValidationFractionKeepsGroupsWhole) {
  for (const std::string group : {"p", "q", "r", "s", "t"}) {
    write_labelled(root.path(), {group + "/1", group + "/2"});
  }
  const Dataset dataset = open({"type=grouped", "valid.fraction=0.4"});
  const auto groups_of = [&](SplitName name) {
    std::multiset<char> groups;
    for (const std::string& line : listing(dataset, name)) groups.insert(line.at(7));
    return groups;
  };
  EXPECT_EQ(groups_of(SplitName::train).size(), 6U);
  EXPECT_EQ(groups_of(SplitName::valid).size(), 4U);
  for (const char group : groups_of(SplitName::valid)) {
    EXPECT_FALSE(groups_of(SplitName::train).contains(group));
  }
  EXPECT_EQ(listing(open({"valid.fraction=0.01"}), SplitName::valid).size(), 2U);
}

TEST_F(Folders, AValidationFractionKeepsPairsThatShareAScanTogether) {
  write_labelled(root.path(), {"a", "b", "c", "d", "e"});
  write_file(root / "images/pairs.csv", "fixed,moving\na.nii,b.nii\nd.nii,e.nii\nc.nii,b.nii\n");
  const Dataset dataset =
      open({"train.pairs=" + (root / "images/pairs.csv").string(), "valid.fraction=0.5"});
  EXPECT_EQ((std::set{listing(dataset), listing(dataset, SplitName::valid)}),
            (std::set{Names{"images/b.nii", "images/a.nii", "images/c.nii"},
                      Names{"images/e.nii", "images/d.nii"}}));
}

TEST_F(Folders, WhatCannotTrainIsRefusedWithItsCause) {
  EXPECT_TRUE(refuses({"train.dir=nowhere"}, {"dataset.train.dir", "nowhere", "not a folder"}));
  EXPECT_TRUE(refuses({}, {"has no folder images"}));
  write_noise(root / "images/a.nii");
  EXPECT_TRUE(refuses({}, {"only one scan"}));
  write_noise(root / "images/b.nii");
  EXPECT_TRUE(refuses({"train.labeled=true"}, {"dataset.train.labeled", "no label"}));
  EXPECT_TRUE(refuses({"train.format=h5"}, {"images.h5"}));
  EXPECT_TRUE(refuses({"type=paired"}, {"moving_images"}));
  EXPECT_TRUE(refuses({"type=grouped"}, {"a.nii is in no group"}));
  EXPECT_TRUE(refuses({"valid.fraction=0.5"}, {"at least 4"}));
  EXPECT_TRUE(refuses({"fit=crop_to_mask"}, {"a.nii has no mask"}));
  write_ids(root / "labels/a.nii", {});
  EXPECT_TRUE(refuses({}, {"zero everywhere"}));
  write_ids(root / "labels/b.nii", {3});
  EXPECT_TRUE(refuses({"labels=4"}, {"any id of dataset.labels"}));
}

TEST_F(Folders, SeveralProblemsAreListedAtOnce) {
  write_labelled(root.path(), {"a", "b", "c"});
  write_noise(root / "images/a.nii.gz");
  write_file(root / "images/b.nii", "cut short");
  write_volume(root / "labels/c.nii",
               Image::filled({{6, 7, 5}, Affine::translation({0, 0, 90})}, 1));
  EXPECT_TRUE(refuses({}, {"a.nii.gz have the same name", "images/b.nii", "labels/c.nii lies"}));
}

TEST_F(Folders, PairsNeedPartnersWithEquallyManyMasksAndPoints) {
  for (const char* name : {"moving_images/a.nii", "fixed_images/a.nii", "fixed_images/b.nii"}) {
    write_noise(root / name);
  }
  const Grid grid = read_image(root / "fixed_images/a.nii").grid;
  write_volume(root / "moving_labels/a.nii", Image::filled(grid, 0.5, 2));
  write_volume(root / "fixed_labels/a.nii", Image::filled(grid, 0.5, 3));
  write_file(root / "moving_points/a.csv", "0,0,0\n");
  write_file(root / "fixed_points/a.csv", "0,0,0\n0,0,1\n");
  EXPECT_TRUE(refuses({"type=paired"}, {"b.nii has no moving image", "3 masks", "2 points"}));
}

}  // namespace
}  // namespace voxwarp::test
