#include "data/io/label_names.h"

#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

LabelNames names_in(const std::string& text) {
  const TemporaryFolder folder;
  write_file(folder / "names.txt", text);
  return read_label_names(folder / "names.txt");
}

TEST(LabelNames, AreTheSameFromEveryKindOfTable) {
  const LabelNames expected{{17, "Left-Hippocampus"}, {53, "Right-Hippocampus"}};
  for (const char* text : {
           "#$Id: FreeSurferColorLUT.txt\n\n#No. Label Name: R G B A\n17  Left-Hippocampus\t 220 "
           "216 20  0\n"
           "53\tRight-Hippocampus 220 216 20 0 # a twin\n",
           "####\n# IDX -R- -G- -B- -A-- VIS MSH LABEL\n  17  255 0 0  1  1  1  "
           "\"Left-Hippocampus\"\r\n"
           "  53  0 255 0  0.5  1  1  \"Right-Hippocampus\"\r\n",
           "id,name\n17,Left-Hippocampus\n53,Right-Hippocampus\n",
           "\xEF\xBB\xBFOur "
           "atlas\n\nStructure;Colour;ID\nLeft-Hippocampus;red;17\n;;\nRight-Hippocampus;red;53",
           "index\tname\n17\tLeft-Hippocampus\n53\tRight-Hippocampus\n",
           "17,Left-Hippocampus\n53,Right-Hippocampus\n",
           "17 Left-Hippocampus\n53 Right-Hippocampus\n",
       })
    EXPECT_EQ(names_in(text), expected) << text;
}

TEST(LabelNames, KeepSpacesAndCommas) {
  const LabelNames expected{{3, "CA1, left part"}};
  EXPECT_EQ(names_in("3 0 0 255 1 1 1 \"CA1, left part\"\n"), expected);
  EXPECT_EQ(names_in("label,name\n3,\"CA1, left part\"\n"), expected);
}

TEST(LabelNames, ThatAreAmbiguousOrMissingAreRefused) {
  EXPECT_TRUE(fails_with([] { names_in("id,name\n1,liver\n1,spleen\n"); },
                         {":3", "both liver and spleen"}));
  EXPECT_TRUE(fails_with([] { names_in("id,name\n1,liver\nx,spleen\n"); }, {":3", "no id"}));
  EXPECT_TRUE(fails_with([] { names_in("liver\nspleen\n"); }, {"names no label"}));
}

}  // namespace
}  // namespace voxwarp::test
