// Templates, and what `voxwarp init` reads from labels.
#include <gtest/gtest.h>

#include "data/dataset/sample_data.h"
#include "engine/groups/network_template.h"
#include "engine/inspection/fingerprint.h"
#include "tests/engine/phantoms.h"
#include "tests/support/files.h"
#include "voxwarp/registration.h"

namespace voxwarp::test {
namespace {

TEST(Fingerprint, SidesAreMatchedAboutTheirOwnMidline) {
  const std::vector<LabelMoments> brain{{10, {3, 35, 0}, 8000},
                                        {16, {0, 6, -20}, 20000},
                                        {26, {20, 9, 0}, 500},
                                        {49, {2, -24, 1}, 7500},
                                        {58, {20, 2, 0}, 550}};
  EXPECT_EQ(match_mirror_images(brain, 1), (std::vector<LabelId>{26, 58, 10, 49}));
  const std::vector<LabelMoments> abdomen{{1, {-60, 0, 0}, 1.5e6},
                                          {2, {-60, 40, -80}, 1.5e5},
                                          {3, {60, 40, -80}, 1.5e5},
                                          {4, {70, 0, 0}, 2e5}};
  EXPECT_FALSE(match_mirror_images(abdomen, 0));
}

TEST(Fingerprint, ScansThatLieAnywhereInTheirGridsGetATemplate) {
  const TemporaryFolder folder;
  for (int n = 0; n < 4; ++n) {
    const Image scan = make_phantom(7, n).image;
    const Grid wider{
        {47, 45, 43},
        scan.grid.voxel_to_lps * Affine::translation(Vec3::of(-5 * n, -12 * (n % 2), -3))};
    write_image(folder / ("images/" + std::to_string(n) + ".nii"), resample(scan, {}, wider));
  }
  EXPECT_EQ(fingerprint_of(folder.path(), {}, 2).summary.preprocessing.prealignment,
            Prealignment::to_template);
}

TEST(Fingerprint, ScansInAnyPoseAreAlignedToOneTemplate) {
  const TemporaryFolder folder;
  const auto pose = [](int n) { return Affine{Matrix3::rotation({1, n - 2.0, 2}, 0.9 * n), {}}; };
  // A thumbnail of one ball would look the same from every side.
  const auto body = [](const Vec3& at) {
    return ball(1.2 * at) + ball(2 * (at - Vec3{22, 0, 0})) + ball(3 * (at - Vec3{0, 26, 0})) +
           ball(2.5 * (at - Vec3{-8, -8, 24}));
  };
  for (int n = 0; n < 5; ++n)
    write_image(folder / ("images/" + std::to_string(n) + ".nii"),
                drawn(oblique({45, 43, 41}), body, pose(n)));
  DatasetSummary summary = fingerprint_of(folder.path(), {}, 2).summary;
  summary.preprocessing.prealignment = Prealignment::to_template;
  align_scans_to_template(summary, 2);
  const auto to_ball = [&](int n) {
    return pose(n) * summary.splits[0].scans[n].value().outline.from_template.value();
  };
  for (int n = 1; n < 5; ++n)
    EXPECT_LT(error_mm(Transform(to_ball(n)), to_ball(0), oblique({15, 15, 15})), 1) << n;
}

TEST(Fingerprint, AScanFindsTheSamePlaceInTheTemplateWhereverItLiesAndHoweverBright) {
  Fingerprint data = fingerprint_of("builtin:unpaired/test", {}, 2);
  Preprocessing& preprocessing = data.summary.preprocessing;
  EXPECT_EQ(preprocessing.prealignment, Prealignment::none) << "these phantoms are cropped alike";
  preprocessing.prealignment = Prealignment::to_template;
  align_scans_to_template(data.summary, 2);
  const auto device = open_device();
  const auto map_of = [&](const Image& image) {
    return align_to_template(image, fit_intensity_maps(image, preprocessing.intensity),
                             preprocessing, *device);
  };
  const Image scan = make_phantom(7, 0).image;
  const Affine motion{Matrix3::rotation({1, 2, 3}, 0.15), {80, -30, 12}};
  // The body lies off the middle of a larger, turned field of view.
  const Grid wider{{45, 41, 38}, motion * scan.grid.voxel_to_lps};
  Image moved = resample(scan, Transform(motion.inverse()), wider);
  for (float& value : moved.values) value /= 2;
  const Affine wanted = motion * map_of(scan);
  const Affine got = map_of(moved);
  const double half_voxel_mm = preprocessing.template_image->grid.spacing_mm().x / 2;
  for (const Vec3& point : {Vec3{}, Vec3{15, 0, 0}, Vec3{0, -15, 10}})
    EXPECT_LT(length(got(point) - wanted(point)), half_voxel_mm);
}

}  // namespace
}  // namespace voxwarp::test
