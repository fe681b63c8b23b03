#include <cmath>

#include "core/cpu/cpu_device.h"
#include "core/parallel/job.h"
#include "data/metrics/metrics.h"
#include "engine/prediction/prediction.h"
#include "tests/cuda/simulated_test.h"

namespace voxwarp {
namespace {

using RegisterOnACard = test::SimulatedTest;

Scan blobs(const Vec3& shift) {
  Scan scan{"blobs", Image::filled({{33, 29, 27}, {}})};
  for (int voxel = 0; voxel < std::ssize(scan.image.values); ++voxel) {
    const Vec3 at = Vec3::of(voxel % 33, voxel / 33 % 29, voxel / 33 / 29) - shift;
    for (const Vec3& centre :
         {Vec3{10, 9, 12}, Vec3{22, 12, 10}, Vec3{15, 20, 17}, Vec3{13, 12, 19}})
      scan.image.values[voxel] +=
          static_cast<float>(centre.x * std::exp(-std::pow(length(at - centre), 2) / centre.y));
  }
  return scan;
}

TEST_F(RegisterOnACard, NeedsNoCudnnAndSeldomWaits) {
  machine.fault = simulated::Fault::no_cudnn;
  const Vec3 shift{2, -1, 1.5};
  const Pair pair{.fixed = blobs({}), .moving = blobs(shift)};
  const RegistrationMethod method = optimisation_method({});
  const Points centres{{15, 20, 17}, {10, 9, 12}};
  const Points on_cpu = method.make_registrar(*open_cpu())(pair, {}).transform.value()(centres);
  Job({.gpus = {0}, .precision = Precision::float32, .convolves = false})
      .run([&](Device& device, ReplicaGroup&) {
        const Registrar registrar = method.make_registrar(device);
        const long waits = simulated::counts().waits;
        const Transform found = registrar(pair, {}).transform.value();
        EXPECT_LT(simulated::counts().waits - waits, 50);
        RecordProperty("waits", std::to_string(simulated::counts().waits - waits));
        for (std::size_t n = 0; n < centres.size(); ++n)
          EXPECT_LT(length(found(centres)[n] - on_cpu[n]), 0.1);
      });
}

TEST_F(RegisterOnACard, ScoresLabelsAndFieldsAsTheHostDoes) {
  const auto labels = [](const Vec3& shift) {
    Image image = blobs(shift).image;
    image.grid.voxel_to_lps.linear = Matrix3::rotation({1, 2, 3}, 0.4);
    for (float& value : image.values) value = std::floor(value / 4);
    return image;
  };
  const auto card = open_card(0);
  const Image a = labels({});
  const Image b = labels({3, 1, -2.5});
  const std::vector<LabelScore> expected = score_labels(a, b, {{1, 2, 3, 99}});
  const long waits = simulated::counts().waits;
  const std::vector<LabelScore> found = score_labels(a, b, {{1, 2, 3, 99}, true, card.get()});
  EXPECT_EQ(simulated::counts().waits, waits + 1);
  for (int n = 0; n < 3; ++n)
    EXPECT_NEAR(found[n].hd95_mm.value(), expected[n].hd95_mm.value(), 1e-5);
  EXPECT_FALSE(found[3].hd95_mm);

  Image field = Image::filled(a.grid, 0, 3);
  for (std::size_t n = 0; n < field.values.size(); ++n)
    field.values[n] = (n % 3 == 0 ? a : b).values[n / 3];
  const FieldRegularity on_host = measure_regularity(field);
  const FieldRegularity on_card = measure_regularity(field, card.get());
  EXPECT_GT(on_host.folded_percent, 0);
  EXPECT_EQ(on_card.folded_percent, on_host.folded_percent);
  EXPECT_EQ(on_card.folded_strict_percent, on_host.folded_strict_percent);
  EXPECT_NEAR(on_card.sd_log_jacobian, on_host.sd_log_jacobian, 1e-9);
}

}  // namespace
}  // namespace voxwarp
