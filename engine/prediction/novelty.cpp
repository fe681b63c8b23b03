#include "engine/prediction/novelty.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/rearrange.h"
#include "data/statistics.h"
#include "engine/optimisation/agreement.h"

namespace voxwarp {
namespace {

using Signature = std::vector<float>;

/// A new scan of the same kind may lie this much further off than any of a few training scans.
constexpr double kRoom = 1.75;

Tensor mean_over_voxels(const Tensor& x) {
  return map_axes(x, "mean", [&](int axis) {
    AxisMatrix mean(1, x.extent()[axis]);
    for (int n = 0; n < mean.columns(); ++n) mean(0, n) = 1.0 / mean.columns();
    return mean;
  });
}

ScanBatch wholly_known(const ScanBatch& scan) {
  return {.image = scan.image,
          .mask = filled(scan.image.device(), scan.image.shape().with_channels(1), 1)};
}

/// Without the signature at `left_out`, if there is one.
Experience spread_of(const std::vector<Signature>& signatures, std::size_t left_out) {
  Experience spread;
  std::vector<double> variances;
  for (std::size_t feature = 0; feature < signatures[0].size(); ++feature) {
    std::vector<double> values;
    for (std::size_t n = 0; n < signatures.size(); ++n) {
      if (n != left_out) values.push_back(signatures[n][feature]);
    }
    const double mean = Statistics(values).mean();
    spread.mean.push_back(static_cast<float>(mean));
    variances.push_back(Statistics::of(values, [&](double value) {
                          return (value - mean) * (value - mean);
                        }).mean());
  }
  // Among so many features, some hardly vary over a few scans by chance.
  const double least = Statistics(variances).mean() / 4 + 1e-12;
  for (const double variance : variances)
    spread.deviation.push_back(static_cast<float>(std::sqrt(variance + least)));
  return spread;
}

/// The root mean square, in deviations.
double distance_of(const Signature& signature, const Experience& experience) {
  double total = 0;
  for (std::size_t n = 0; n < signature.size(); ++n)
    total += std::pow((signature[n] - experience.mean.at(n)) / experience.deviation.at(n), 2);
  return std::sqrt(total / static_cast<double>(signature.size()));
}

}  // namespace

Impression impression_of(const PairBatch& pair, const Prediction& prediction) {
  Tensor means;
  for (const Tensor& level : prediction.features) {
    const Tensor own = mean_over_voxels(cast(level, DType::float32));
    means = means ? join_channels(means, own) : own;
  }
  const std::vector<float> both = means.to_host();
  const auto middle = both.begin() + means.channels();
  const Judge judge(wholly_known(pair.fixed));
  return {
      {Signature(both.begin(), middle), Signature(middle, both.end())},
      Judge::collect({judge.compare(wholly_known(pair.moving), prediction.ddf)})[0].at_least(0)};
}

std::optional<Experience> experience_of(const std::vector<Impression>& impressions) {
  std::set<Signature> distinct;
  for (const Impression& pair : impressions)
    distinct.insert(pair.signatures.begin(), pair.signatures.end());
  if (distinct.size() < 4) return std::nullopt;
  const std::vector<Signature> signatures(distinct.begin(), distinct.end());
  Experience experience = spread_of(signatures, signatures.size());
  for (std::size_t n = 0; n < signatures.size(); ++n)
    experience.most_distance =
        std::max(experience.most_distance, distance_of(signatures[n], spread_of(signatures, n)));
  const auto [least, most] = std::ranges::minmax(impressions, {}, &Impression::agreement);
  experience.least_agreement = least.agreement;
  experience.most_agreement = most.agreement;
  return experience;
}

double novelty_of(const Impression& pair, const Experience& experience) {
  // An agreement below this may be chance.
  constexpr double kFaint = 0.02;
  double most = 0.5 * experience.least_agreement / (pair.agreement + kFaint);
  for (const Signature& signature : pair.signatures)
    most = std::max(most, distance_of(signature, experience) / (kRoom * experience.most_distance));
  return most;
}

bool agrees_unusually(const Impression& pair, const Experience& experience) {
  constexpr double kShareOfTheRest = 0.2;
  return pair.agreement - experience.most_agreement >
         kShareOfTheRest * (1 - experience.most_agreement);
}

}  // namespace voxwarp
