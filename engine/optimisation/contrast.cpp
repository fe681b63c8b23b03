#include "engine/optimisation/contrast.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "models/losses/loss.h"

namespace voxwarp {
namespace {

using Values = std::vector<float>;

/// A curve through equally spaced knots, each the mean of the samples that lie near it.
class MeanCurve {
 public:
  explicit MeanCurve(const DataSetup& data)
      : lowest_(data.lowest_intensity),
        knots_per_unit_(kPieces / (data.highest_intensity - data.lowest_intensity)) {}

  void add(float from, float to) {
    const auto [knot, beyond] = place_of(from);
    for (const int side : {0, 1}) {
      const float share = side == 0 ? 1 - beyond : beyond;
      sums_[knot + side] += share * to;
      weights_[knot + side] += share;
    }
  }

  float operator()(float from) const {
    const auto [knot, beyond] = place_of(from);
    const auto mean = [&](int at) { return sums_[at] / std::max(weights_[at], 1e-9); };
    return static_cast<float>(mean(knot) + beyond * (mean(knot + 1) - mean(knot)));
  }

 private:
  static constexpr int kPieces = 31;

  std::pair<int, float> place_of(float value) const {
    const float at = std::clamp((value - lowest_) * knots_per_unit_, 0.0F, float{kPieces});
    const int knot = std::min(static_cast<int>(at), kPieces - 1);
    return {knot, at - static_cast<float>(knot)};
  }

  float lowest_;
  float knots_per_unit_;
  std::array<double, kPieces + 1> sums_{};
  std::array<double, kPieces + 1> weights_{};
};

/// `image` through each channel's curve from `from` to `to`.
Tensor remapped(const Tensor& image, const Values& from, const Values& to, const Values& mask,
                const DataSetup& data) {
  constexpr std::size_t kSamples = 200'000;
  const int channels = image.channels();
  Values values = image.to_host();
  for (int c = 0; c < channels; ++c) {
    MeanCurve curve(data);
    for (std::size_t voxel = 0; voxel < mask.size(); voxel += mask.size() / kSamples | 1) {
      if (mask[voxel] > 0) curve.add(from[voxel * channels + c], to[voxel * channels + c]);
    }
    for (std::size_t n = c; n < values.size(); n += channels) values[n] = curve(values[n]);
  }
  return Tensor::from_host(image.device(), image.shape(), values);
}

}  // namespace

PairBatch with_matched_contrast(const PairBatch& pair, const Tensor& field, const DataSetup& data,
                                const std::function<Tensor(const PairBatch&)>& loss) {
  const Prediction prediction{.ddf = field};
  LossInputs inputs(pair, prediction, data);
  const Values fixed = pair.fixed.image.to_host();
  const Values warped = inputs.warped_image().to_host();
  const Values mask = inputs.mask().to_host();
  std::array<PairBatch, 3> choices{pair, pair, pair};
  choices[1].fixed.image = remapped(pair.fixed.image, fixed, warped, mask, data);
  choices[2].moving.image = remapped(pair.moving.image, warped, fixed, mask, data);
  std::array<float, 3> losses{};
  std::ranges::transform(choices, losses.begin(),
                         [&](const PairBatch& choice) { return loss(choice).to_host()[0]; });
  return choices[std::ranges::min_element(losses) - losses.begin()];
}

}  // namespace voxwarp
