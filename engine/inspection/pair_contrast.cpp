#include "engine/inspection/pair_contrast.h"

#include <algorithm>
#include <cmath>

#include "data/statistics.h"

namespace voxwarp {
namespace {

/// Of the first channel, from its darkest value up to 1 for the last. Those in the darkest tenth
/// are left out, since they tell of the field of view more than of the tissues.
std::array<double, 9> deciles_of(const Image& image) {
  std::vector<double> values;
  for (Index n = 0; n < image.extent().voxels(); n += image.extent().voxels() / 50'000 | 1)
    values.push_back(image.values[n * image.channels]);
  const Statistics all(values);
  const double low = all.quantile(0.005);
  std::erase_if(values, [least = low + 0.1 * (all.quantile(0.95) - low)](double value) {
    return value < least;
  });
  const Statistics tissue(values);
  std::array<double, 9> deciles{};
  for (int n = 0; n < 9; ++n)
    deciles[n] = (tissue.quantile((n + 1) / 10.0) - low) / (tissue.quantile(0.9) - low + 1e-30);
  return deciles;
}

}  // namespace

bool pairs_differ_in_contrast(const SplitSummary& split, ScanCache& cache) {
  constexpr double kMostAlike = 0.03;
  constexpr std::size_t kMostPairs = 12;
  const PairSampler& sampler = split.sampler;
  std::vector<PairItem> pairs = sampler.evaluation_pairs();
  pairs.resize(std::min(pairs.size(), kMostPairs));
  const auto deciles = [&](int scan) {
    return deciles_of(cache.get(sampler.scan_list().scans[scan])->image);
  };
  const auto difference = [&](const PairItem& pair) {
    const std::array<double, 9> moving = deciles(pair.moving);
    const std::array<double, 9> fixed = deciles(pair.fixed);
    double total = 0;
    for (std::size_t n = 0; n < fixed.size(); ++n) total += std::abs(moving[n] - fixed[n]);
    return total / fixed.size();
  };

  return median_of(pairs, difference) > kMostAlike;
}

}  // namespace voxwarp
