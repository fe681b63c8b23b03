#include "data/preprocess/preprocessing.h"

#include <cmath>

#include "data/statistics.h"

namespace voxwarp {
namespace {

using Kind = IntensityScaling::Kind;

const std::vector<std::string_view> kKindNames = {"minmax", "symmetric",  "zscore", "percentiles",
                                                  "window", "foreground", "robust"};

/// A constant image has no width to divide by, and becomes `shift` everywhere.
IntensityMap stretch(ValueRange from, ValueRange to) {
  const float width = from.high > from.low ? (from.high - from.low) / (to.high - to.low) : 1;
  return {.origin = from.low, .width = width, .shift = to.low, .bounds = to};
}

IntensityMap standardise(const Image& image) {
  const auto count = static_cast<double>(image.values.size());
  double mean = 0;
  for (const float value : image.values) mean += value;
  mean /= count;
  double squares = 0;
  for (const float value : image.values) squares += (value - mean) * (value - mean);
  const auto origin = static_cast<float>(mean);
  const float width = squares > 0 ? static_cast<float>(std::sqrt(squares / count)) : 1;
  const ValueRange range = value_range(image);
  return {.origin = origin,
          .width = width,
          .bounds = {(range.low - origin) / width, (range.high - origin) / width}};
}

ValueRange percentile_range(const Image& image, double low, double high) {
  const auto percentile = [&](double percent) {
    const auto [below, above, weight] = bracket_percentile(image.values, percent);
    return std::lerp(below, above, static_cast<float>(weight));
  };
  return {percentile(low), percentile(high)};
}

/// From the 0.5th percentile to twice as far as the 90th percentile of the foreground, which is all
/// that has a tenth of the image's own 90th percentile. A bright artefact hardly moves either.
ValueRange foreground_range(const Image& image) {
  constexpr std::size_t kSamples = 200'000;
  std::vector<float> sample;
  // An odd stride does not keep to a few columns of a volume whose sides are powers of two.
  for (std::size_t n = 0; n < image.values.size(); n += image.values.size() / kSamples | 1)
    sample.push_back(image.values[n]);
  const float low = bracket_percentile(sample, 0.5).below;
  const float dim = std::lerp(low, bracket_percentile(sample, 90).below, 0.1F);
  std::erase_if(sample, [&](float value) { return value <= dim; });
  if (sample.empty()) return value_range(image);
  return {low, std::lerp(low, bracket_percentile(sample, 90).below, 2.0F)};
}

/// Whether the values under `limit` resemble their neighbours, as anatomy does and noise does not.
bool is_coherent_below(const Image& image, float limit) {
  double count = 0;
  double sum = 0;
  double squares = 0;
  double steps = 0;
  for (std::size_t n = 1; n < image.values.size(); n += image.values.size() / 200'000 | 1) {
    const double value = image.values[n];
    if (value >= limit || image.values[n - 1] >= limit) continue;
    ++count;
    sum += value;
    squares += value * value;
    steps += (value - image.values[n - 1]) * (value - image.values[n - 1]);
  }
  // White noise has steps of twice its variance.
  return steps < 0.6 * (squares - sum * sum / std::max(count, 1.0));
}

/// The usual percentiles, unless a bright object takes most of that range from the anatomy. A small
/// subject in a noisy background is no such object.
ValueRange robust_range(const Image& image) {
  const IntensityScaling usual = IntensityScaling::usual_percentiles();
  const ValueRange all = percentile_range(image, usual.low, usual.high);
  const ValueRange tissue = foreground_range(image);
  const bool is_outshone =
      tissue.high - all.low < (all.high - all.low) / 3 && is_coherent_below(image, tissue.high);
  return is_outshone ? tissue : all;
}

IntensityMap fit_one_channel(const Image& image, const IntensityScaling& scaling) {
  if (scaling.kind == Kind::zscore) return standardise(image);
  if (scaling.kind == Kind::foreground) return stretch(foreground_range(image), scaling.range());
  if (scaling.kind == Kind::window) {
    return stretch({static_cast<float>(scaling.low), static_cast<float>(scaling.high)},
                   scaling.range());
  }
  if (scaling.kind == Kind::percentiles || scaling.kind == Kind::robust) {
    const ValueRange range = scaling.kind == Kind::robust
                                 ? robust_range(image)
                                 : percentile_range(image, scaling.low, scaling.high);
    // They coincide when the subject is a speck in a constant background.
    if (range.high > range.low) return stretch(range, scaling.range());
  }
  return stretch(value_range(image), scaling.range());
}

}  // namespace

ValueRange IntensityScaling::range() const {
  if (kind == Kind::zscore) return {-3, 3};
  return {kind == Kind::symmetric ? -1.0F : 0.0F, 1};
}

void describe_intensity(Keys& section, IntensityScaling& scaling) {
  const auto named = [](Kind kind) {
    return kind == Kind::percentiles ? IntensityScaling::usual_percentiles()
                                     : IntensityScaling{kind};
  };
  const Setting* written = section.peek("intensity");
  if (written != nullptr ? written->kind != Setting::Kind::map : scaling == named(scaling.kind)) {
    section.one_of("intensity", scaling.kind, kKindNames);
    if (scaling.kind == Kind::window) {
      section.reject("intensity", "give its ends, as in {name: window, low: -1000, high: 400}");
    }
    scaling = named(scaling.kind);
    return;
  }
  Keys& keys = section.section("intensity");
  if (written != nullptr) keys.require("name");
  keys.one_of("name", scaling.kind, kKindNames);
  if (written != nullptr) scaling = named(scaling.kind);
  if (scaling.kind != Kind::window && scaling.kind != Kind::percentiles) return;
  if (scaling.kind == Kind::window && written != nullptr) {
    keys.require("low");
    keys.require("high");
  }
  keys.value("low", scaling.low);
  keys.value("high", scaling.high);
  if (scaling.kind == Kind::percentiles) {
    if (scaling.low < 0) keys.reject("low", "expected a percentile, which is at least 0");
    if (scaling.high > 100) keys.reject("high", "expected a percentile, which is at most 100");
  }
  if (scaling.high <= scaling.low) keys.reject("high", "expected a number above low");
}

Image scaled_by(const std::vector<IntensityMap>& maps, Image image) {
  std::vector<float>& values = image.values;
  if (maps.size() == 1) {
    std::ranges::transform(values, values.begin(), maps[0]);
    return image;
  }
  for (std::size_t n = 0; n < values.size(); ++n) values[n] = maps[n % maps.size()](values[n]);
  return image;
}

std::vector<IntensityMap> fit_intensity_maps(const Image& image, const IntensityScaling& scaling) {
  if (image.channels == 1) return {fit_one_channel(image, scaling)};
  std::vector<IntensityMap> maps(image.channels);
  for (int c = 0; c < image.channels; ++c) maps[c] = fit_one_channel(image.channel(c), scaling);
  return maps;
}

}  // namespace voxwarp
