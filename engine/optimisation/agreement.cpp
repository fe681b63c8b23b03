#include "engine/optimisation/agreement.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/kernel.h"
#include "core/kernel_math.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "core/ops/rearrange.h"
#include "core/ops/warp.h"
#include "engine/optimisation/pyramid.h"

namespace voxwarp {
namespace {

// All in voxels. A hidden block is three voxels of the next coarser level, which a smooth field
// bridges and a fit to noise does not.
constexpr int kBlockSide = 6;
constexpr int kDisplacement = 3;

/// Of one block's squared correlation, between unrelated scans.
constexpr double kDeviation = 0.1;

// Detail is the difference of two Gaussians. The narrow one evens out noise, and the wide one takes
// away what a coarser level sees.
constexpr double kNarrowBlur = 0.6;
constexpr double kWideBlur = 1.4;

/// The mean of two warps, half a voxel apart. One alone evens out noise when it lands between
/// voxels and not when it lands on them, so that any shift would seem to gain.
ScanBatch warped_by(const ScanBatch& moving, const Tensor& field) {
  const Tensor quarter = filled(field.device(), field.shape(), 0.25F);
  const Tensor ahead = add(field, quarter);
  const Tensor behind = combine(field, 1, quarter, -1);
  const KnownMean mean(moving, [&](const Tensor& x) {
    return combine(warp(x, ahead, Outside::zero), 0.5F, warp(x, behind, Outside::zero), 0.5F);
  });
  const Tensor known = indicator(mean.share, 0.7F, 2);
  return {.image = divide_voxels(mean.image, known), .mask = known};
}

/// Any two outlines can be made to meet, and a smooth one carries on through a hidden block. That
/// gives unrelated scans up to this agreement. Only a mask or a phantom has nothing else to show.
constexpr double kOfAnyOutline = 0.2;

/// 1 away from any background: where both scans are dark, or either is blank.
Tensor within_outline(const ScanBatch& a, const ScanBatch& b) {
  const auto evened = [](const ScanBatch& scan) {
    return filter(slice_channels(scan.image, 0, 1), gaussian_taps(0.8, 2));
  };
  const Tensor even_a = evened(a);
  const Tensor even_b = evened(b);
  const auto below = [](const Tensor& image, float limit) {
    return indicator(image, -HUGE_VALF, limit);
  };
  const Tensor dark = multiply_constants(below(even_a, 0.09F), below(even_b, 0.09F));
  const Tensor blank = add(below(even_a, 0.01F), below(even_b, 0.01F));
  const Tensor background =
      multiply_constants(add(dark, blank), multiply_constants(a.mask, b.mask));
  return below(filter(background, gaussian_taps(1.4, 3)), 0.02F);
}

/// Parts of the known space, with enough blocks each to tell agreement from chance.
std::vector<Agreement::Tally> regions_of(const Agreement& whole) {
  const Shape blocks{1, whole.blocks(), 1};
  const std::vector<Agreement::Tally>& tallies = whole.tallies();
  std::vector<std::vector<Site>> parts(1);
  for (Index n = 0; n < blocks.elements(); ++n) {
    if (tallies[n].weight() > 0) parts[0].push_back(Site::of(blocks, n));
  }
  const auto tally_of = [&](const std::vector<Site>& part) {
    Agreement::Tally sum;
    for (const Site& at : part) sum.add(tallies[at.voxel]);
    return sum;
  };
  // Each is cut in two equal weights across its longest side, down to sixteen parts. The closer the
  // agreement, the fewer blocks show it.
  const double fewest =
      std::clamp(0.2 / squared(std::max(whole.total().beyond_chance(), 0.01)), 5.0, 20.0);
  for (double each = whole.total().weight(); each > fewest && parts.size() < 16; each /= 2) {
    for (std::size_t n = parts.size(); n-- > 0;) {
      std::vector<Site>& part = parts[n];
      if (part.size() < 2) continue;
      std::array<int, 3> sides{};
      for (int axis = 0; axis < 3; ++axis) {
        const auto [low, high] =
            std::ranges::minmax(part, {}, [&](const Site& at) { return at.along(axis); });
        sides[axis] = high.along(axis) - low.along(axis);
      }
      const auto longest = static_cast<int>(std::ranges::max_element(sides) - sides.begin());
      std::ranges::stable_sort(part, {}, [&](const Site& at) { return at.along(longest); });
      std::vector<Site> half;
      for (double left = tally_of(part).weight() / 2; left > 0 && part.size() > 1; part.pop_back())
        left -= tallies[half.emplace_back(part.back()).voxel].weight();
      parts.push_back(std::move(half));
    }
  }
  std::vector<Agreement::Tally> regions(parts.size());
  std::ranges::transform(parts, regions.begin(), tally_of);
  return regions;
}

}  // namespace

void Agreement::Tally::add(const Tally& other, double share) {
  for (int n = 0; n < kPlacings; ++n) {
    placings[n].weight += share * other.placings[n].weight;
    placings[n].agreement += share * other.placings[n].agreement;
  }
}

double Agreement::Tally::correlation(int placing) const {
  return placings[placing].agreement / std::max(placings[placing].weight, 1e-9);
}

double Agreement::Tally::beyond_chance() const {
  Placing displaced;
  for (int n = 1; n < kPlacings; ++n) {
    displaced.weight += placings[n].weight;
    displaced.agreement += placings[n].agreement;
  }
  const double chance = displaced.agreement / std::max(displaced.weight, 1e-9);
  return (correlation() - chance) / std::max(1 - chance, 1e-3);
}

double Agreement::Tally::best_rival() const {
  double best = 0;
  for (int n = 1; n < kPlacings; ++n) {
    // A copy that has mostly left the scan tells little.
    if (placings[n].weight > weight() / 2) best = std::max(best, correlation(n));
  }
  return best;
}

Agreement::Tally Agreement::total() const {
  Tally sum;
  for (const Tally& tally : tallies_) sum.add(tally);
  return sum;
}

double Agreement::significance() const {
  const Tally sum = total();
  // The logarithm tells an exact match from a close one, and changes little near chance.
  return -std::log(1 - 0.99 * sum.beyond_chance()) * std::sqrt(sum.weight()) / kDeviation;
}

double Agreement::at_least(double errors) const {
  const Tally sum = total();
  return std::max(
      sum.beyond_chance() - errors * kDeviation / std::sqrt(std::max(sum.weight(), 1e-9)), 0.0);
}

double Agreement::confirmed_share() const {
  double confirmed = 0;
  for (const Tally& region : regions_of(*this)) {
    if (region.beyond_chance() > 0.02 && region.correlation() > region.best_rival())
      confirmed += region.weight();
  }
  return confirmed / std::max(total().weight(), 1e-9);
}

double Agreement::lead_over(const Agreement& other) const {
  return (significance() - other.significance()) / (std::max(other.significance(), 0.0) + 1);
}

double Agreement::gain_over(const Agreement& other, const std::vector<float>& weights) const {
  double gained = 0;
  double agreed = 0;
  double all = 0;
  for (std::size_t n = 0; n < tallies_.size(); ++n) {
    const Tally& theirs = other.tallies_.at(n);
    const double weight = weights.at(n) * std::min(tallies_[n].weight(), theirs.weight());
    gained += weight * (tallies_[n].correlation() - theirs.correlation());
    agreed += weight * theirs.correlation();
    all += weight;
  }
  return gained / (std::min(agreed, all - agreed) + 0.01 * all + 1e-30);
}

Judge::Judge(const ScanBatch& fixed, bool holds_out) : holds_out_(holds_out), fixed_(fixed) {
  for (int axis = 0; axis < 3; ++axis)
    blocks_[axis] = divided_up(fixed.image.extent()[axis], kBlockSide);
  for (Index n = 0; n < blocks_.voxels(); ++n) {
    const Site at = Site::of({1, blocks_, 1}, n);
    // No two of these share a face.
    is_judged_.push_back(!holds_out || (at.i + 2 * at.j + 3 * at.k) % 4 == 0 ? 1 : 0);
  }
}

Judge::Pending Judge::compare(const ScanBatch& moving, const Tensor& field) const {
  const auto [fixed, warped] = details_with(warped_by(moving, field));
  return compare(fixed, warped);
}

std::array<KnownImage, 2> Judge::details_with(const ScanBatch& warped) const {
  // Near the edge of what is known a blur is one-sided, so both need the same edge.
  const Tensor known = multiply_constants(fixed_.mask, warped.mask);
  const auto smoothed = [&](const Tensor& x, double sigma) {
    return filter(x, gaussian_taps(sigma, static_cast<int>(std::ceil(2 * sigma))));
  };
  const Tensor narrow_share = smoothed(known, kNarrowBlur);
  const Tensor wide_share = smoothed(known, kWideBlur);
  const auto detail_of = [&](const Tensor& image) {
    const Tensor own = divide_voxels(image, known);
    return KnownImage{combine(divide_voxels(smoothed(own, kNarrowBlur), narrow_share), 1,
                              divide_voxels(smoothed(own, kWideBlur), wide_share), -1),
                      known};
  };
  return {detail_of(fixed_.image), detail_of(warped.image)};
}

Judge::Pending Judge::compare(const KnownImage& fixed, const KnownImage& warped) const {
  return {this, correlate_blocks(fixed, warped, kBlockSide, kDisplacement)};
}

std::vector<Agreement> Judge::collect(const std::vector<Pending>& comparisons) {
  Tensor all;
  for (const auto& [judge, blocks] : comparisons) {
    const Tensor row = blocks.view(0, Shape::vector(static_cast<int>(blocks.elements())));
    all = all ? join_channels(all, row) : row;
  }
  const std::vector<float> values = all.to_host();
  std::vector<Agreement> agreements;
  agreements.reserve(comparisons.size());
  const float* next = values.data();
  for (const auto& [judge, blocks] : comparisons)
    agreements.push_back(judge->read(std::exchange(next, next + blocks.elements())));
  return agreements;
}

std::optional<Evidence> Judge::evidence(const ScanBatch& moving, const Tensor& field,
                                        bool needs_many_blocks) const {
  const ScanBatch warped = warped_by(moving, field);
  const auto [a, b] = details_with(warped);
  const Tensor inside = multiply_constants(a.mask, within_outline(fixed_, warped));
  const std::vector<Agreement> both =
      collect({compare(a, b), compare({a.image, inside}, {b.image, inside})});
  const Agreement& whole = both[0];
  const Agreement& inner = both[1];
  if (needs_many_blocks && !whole.is_informative()) return std::nullopt;
  // The best of the many poses that a search has seen lies further above chance than any one.
  const double errors = holds_out_ ? 2 : 3.5;
  const double with_outline = whole.at_least(errors) - kOfAnyOutline;
  if (with_outline > inner.at_least(errors)) return Evidence{with_outline, whole.confirmed_share()};
  return inner.at_least(errors) > 0 ? Evidence{inner.at_least(errors), inner.confirmed_share()}
                                    : Evidence{0, 0};
}

Agreement Judge::read(const float* values) const {
  std::vector<Agreement::Tally> tallies(is_judged_.size());
  for (std::size_t n = 0; n < tallies.size(); ++n) {
    for (int placing = 0; placing < kPlacings && is_judged_[n] > 0; ++placing) {
      const float* own = &values[2 * (n * kPlacings + placing)];
      tallies[n].placings[placing] = {own[0], own[1]};
    }
  }
  return {blocks_, std::move(tallies)};
}

ScanBatch Judge::shown_part(ScanBatch fixed) const {
  const Extent from = fixed_.image.extent();
  const Extent to = fixed.image.extent();
  const Tensor judged = Tensor::from_host(fixed.image.device(), {1, blocks_, 1}, is_judged_);
  const Tensor hidden =
      map_axes(judged, "blocks " + to_string(from) + to_string(to), [&](int axis) {
        AxisMatrix matrix(to[axis], blocks_[axis]);
        for (int x = 0; x < to[axis]; ++x)
          matrix(x, static_cast<int>((x + 0.5) * from[axis] / to[axis] / kBlockSide)) = 1;
        return matrix;
      });
  fixed.mask = multiply_constants(fixed.mask, indicator(hidden, 0, 0));
  fixed.image = divide_voxels(fixed.image, fixed.mask);
  return fixed;
}

std::vector<float> Judge::disputed_blocks(const Tensor& flow, const Tensor& other) const {
  const std::vector<float> apart = resize_field(combine(flow, 1, other, -1), blocks_).to_host();
  std::vector<float> weights(is_judged_.size());
  for (std::size_t n = 0; n < weights.size(); ++n) {
    float square = 0;
    for (int axis = 0; axis < 3; ++axis) {
      square += squared(apart[3 * n + axis] * static_cast<float>(fixed_.image.extent()[axis]) /
                        static_cast<float>(blocks_[axis]));
    }
    weights[n] = square / (square + kDisplacement * kDisplacement);
  }
  return weights;
}

}  // namespace voxwarp
