#include "tests/parallel/small_runs.h"

namespace voxwarp::test {
namespace {

using SpreadPrediction = SmallRuns;

TEST_F(SpreadPrediction, TwoProcessesWriteWhatOneDoes) {
  SKIP_WITHOUT_MPI();
  train("model", on_cpu(1), {});
  const auto predict = [&](const Where& where, const std::string& name) {
    const Arguments arguments{"predict", "-k", "logs/model", "--split",
                              "test",    "-n", name,         "--no_nifti"};
    EXPECT_TRUE(exits_with(run(command(where, arguments), options), 0));
    Table rows = read_table(folder / "logs" / name / "prediction/metrics.csv");
    for (auto& row : rows) row.erase("seconds");
    return rows;
  };
  const Table alone = predict(on_cpu(1), "alone");
  ASSERT_NE(alone.at(0).at("pair"), alone.back().at("pair"));
  EXPECT_EQ(predict(on_cpu(1, 2), "spread"), alone);
}

}  // namespace
}  // namespace voxwarp::test
