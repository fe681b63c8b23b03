// PNG, JPEG and TIFF as scans.
#include <gtest/gtest.h>
#include <png.h>

#include <cmath>

#include "data/io/volume_file.h"
#include "data/picture.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace voxwarp {
namespace {

using test::fails_with;

class PictureFiles : public testing::Test {
 protected:
  static Image smooth(int channels, float highest) {
    Image image = Image::filled({{45, 37, 1}, {}}, 0, channels);
    for (int j = 0; j < 37; ++j) {
      for (int i = 0; i < 45; ++i) {
        for (int c = 0; c < channels; ++c)
          image.at(i, j, 0, c) = std::round(highest * static_cast<float>(i + j + 9 * c) / 100);
      }
    }
    return image;
  }

  test::TemporaryFolder folder;
};

TEST_F(PictureFiles, XIsTheColumnAndYTheRowAndColoursBecomeGreyToRegister) {
  write_png(folder / "a.PNG",
            {3, 2, 3, {0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255, 9, 9, 9, 255, 255, 255}});
  const Image colours = read_volume(folder / "a.PNG");
  EXPECT_EQ(colours.extent(), (Extent{3, 2, 1}));
  EXPECT_EQ(colours.grid.voxel_to_lps, Affine{});
  EXPECT_EQ(colours.at(0, 1, 0, 2), 255);
  const Image grey = read_image(folder / "a.PNG");
  ASSERT_EQ(grey.channels, 1);
  EXPECT_NEAR(grey.at(2, 0, 0), 149.7, 0.1);
  EXPECT_TRUE(fails_with([&] { read_label(folder / "a.PNG"); }, {"a.PNG is in colour"}));
}

TEST_F(PictureFiles, WhatIsTransparentIsWhiteAndEqualColoursAreGrey) {
  write_png(folder / "a.png", {2, 1, 4, {7, 7, 7, 255, 1, 2, 3, 0}});
  EXPECT_EQ(read_volume(folder / "a.png").values, (std::vector<float>{7, 255}));
}

TEST_F(PictureFiles, APaletteHoldsTheIdsOfALabel) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = 3,
                .height = 1,
                .format = PNG_FORMAT_RGB_COLORMAP,
                .colormap_entries = 3};
  const std::array<std::uint8_t, 3> indices{2, 0, 1};
  const std::array<std::uint8_t, 9> palette{0, 0, 0, 200, 0, 0, 0, 90, 0};
  ASSERT_TRUE(png_image_write_to_file(&png, (folder / "a.png").c_str(), 0, indices.data(), 0,
                                      palette.data()));
  EXPECT_EQ(read_label(folder / "a.png").values, (std::vector<float>{2, 0, 1}));
  EXPECT_EQ(read_volume(folder / "a.png").at(0, 0, 0, 1), 90);
}

TEST_F(PictureFiles, EachFormatGivesBackWhatItCanHold) {
  for (const int channels : {1, 3}) {
    for (const char* name : {"a.png", "a.tif", "a.jpeg"}) {
      const bool is_jpeg = std::string_view(name).ends_with("jpeg");
      const Image image = smooth(channels, is_jpeg ? 255 : 60'000);
      write_volume(folder / name, image);
      const Image back = read_volume(folder / name);
      ASSERT_EQ(back.channels, channels) << name;
      EXPECT_EQ(back.grid.voxel_to_lps, Affine{});
      for (std::size_t n = 0; n < image.values.size(); ++n)
        ASSERT_NEAR(back.values[n], image.values[n], is_jpeg ? 4 : 0) << name;
    }
  }
  write_volume(folder / "a.tiff", smooth(1, -1000));
  EXPECT_EQ(read_volume(folder / "a.tiff").values, smooth(1, -1000).values);
  EXPECT_TRUE(
      fails_with([&] { write_volume(folder / "b.png", smooth(1, -1000)); }, {"b.png cannot hold"}));
  EXPECT_TRUE(fails_with([&] { write_volume(folder / "b.jpg", smooth(1, 9), VolumeKind::label); },
                         {"blur the ids"}));
}

TEST_F(PictureFiles, OneThatIsCutShortIsRefused) {
  for (const char* name : {"a.png", "a.tif", "a.jpg"}) {
    write_volume(folder / name, smooth(3, 255));
    std::filesystem::resize_file(folder / name, std::filesystem::file_size(folder / name) * 4 / 5);
    EXPECT_TRUE(fails_with([&] { read_image(folder / name); }, {name, "cut short"}));
  }
}

}  // namespace
}  // namespace voxwarp
