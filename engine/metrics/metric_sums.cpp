#include "engine/metrics/metric_sums.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/ops/running_totals.h"
#include "core/parallel/replica_group.h"
#include "models/objective.h"

namespace voxwarp {

FigureMeans means_of(const FigureSums& sums, const FigureSums& before) {
  FigureMeans means;
  for (const auto& [name, sum] : sums) {
    const FigureSum earlier = before.contains(name) ? before.at(name) : FigureSum{};
    if (sum.count > earlier.count) {
      means[name] = (sum.total - earlier.total) / (sum.count - earlier.count);
    }
  }
  return means;
}

FigureTotals::FigureTotals(Device& device, std::vector<std::string> names)
    : names_(std::move(names)),
      totals_(Tensor::zeros(device, Shape::per_sample(static_cast<int>(names_.size()), 2),
                            DType::float64)) {}

void FigureTotals::add(const std::vector<Figure>& figures) {
  for (const Figure& figure : figures) {
    const auto name = std::ranges::find(names_, figure.name);
    expect(name != names_.end(), "FigureTotals: {} was not announced", figure.name);
    add_to_totals(totals_.sample(static_cast<int>(name - names_.begin())), figure.values,
                  figure.applies);
  }
}

void FigureTotals::drain_into(FigureSums& sums, ReplicaGroup& group) {
  group.all_reduce(totals_);
  const std::vector<double> totals = totals_.to_host<double>();
  totals_.zero();
  for (std::size_t n = 0; n < names_.size(); ++n) {
    if (totals[2 * n + 1] == 0) continue;
    FigureSum& sum = sums[names_[n]];
    sum.total += totals[2 * n];
    sum.count += totals[2 * n + 1];
  }
}

}  // namespace voxwarp
