// The keys and limits of every loss.
#include <algorithm>
#include <map>

#include "core/error.h"
#include "core/ops/losses/mutual_information.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

template <class Plain>
void describe_own(Keys&, Plain&) {
  static_assert(sizeof(Plain) == sizeof(Plain::weight), "a loss with options needs an overload");
}

void describe_own(Keys& keys, loss::Lncc& own) {
  keys.at_least("kernel_size", own.kernel_size, 1);
  if (own.kernel_size % 2 == 0 || own.kernel_size > 255) {
    keys.reject("kernel_size", "expected an odd size up to 255");
  }
  keys.one_of("kernel_type", own.kernel_type, {"rectangular", "triangular", "gaussian"});
  keys.at_least("smooth_nr", own.smooth_nr, 0.0);
  keys.at_least("smooth_dr", own.smooth_dr, 0.0);
}

void describe_own(Keys& keys, loss::Gncc& own) { keys.at_least("smooth_nr", own.smooth_nr, 0.0); }

void describe_own(Keys& keys, loss::Gmi& own) {
  using Limits = MutualInformationOptions;
  keys.between("num_bins", own.num_bins, 2, Limits::kMostBins);
  keys.positive("sigma_ratio", own.sigma_ratio);
  if (own.sigma_ratio > Limits::kWidestSigma) {
    keys.reject("sigma_ratio", fmt::format("expected at most {}", Limits::kWidestSigma));
  }
}

void describe_own(Keys& keys, loss::Mind& own) {
  keys.between("radius", own.radius, 0, 127);
  keys.between("dilation", own.dilation, 1, 127);
}

template <class OfLabels>
void describe_blurs(Keys& keys, OfLabels& own) {
  keys.value("scales", own.scales);
  for (const double sigma : own.scales) {
    if (sigma < 0 || sigma > 1024) keys.reject("scales", "expected 0 to 1024 voxels for each");
  }
  keys.one_of("kernel", own.kernel, {"gaussian", "cauchy"});
}

template <bool kIsDice>
void describe_own(Keys& keys, loss::Overlap<kIsDice>& own) {
  keys.fraction("background_weight", own.background_weight);
  keys.at_least("smooth_nr", own.smooth_nr, 0.0);
  keys.at_least("smooth_dr", own.smooth_dr, 0.0);
  describe_blurs(keys, own);
  keys.value("binary", own.binary);
  keys.value("squared", own.squared);
  if (own.squared && (own.background_weight > 0 || own.scales != std::vector{0.0}))
    keys.reject("squared", "this goes with no background_weight and no scales");
}

void describe_own(Keys& keys, loss::CrossEntropy& own) {
  keys.fraction("background_weight", own.background_weight);
  keys.positive("smooth", own.smooth);
  keys.value("binary", own.binary);
  describe_blurs(keys, own);
}

void describe_own(Keys& keys, loss::LabelSsd& own) { describe_blurs(keys, own); }
void describe_own(Keys& keys, loss::Gradient& own) { keys.value("l1", own.l1); }
void describe_own(Keys& keys, loss::TotalVariation& own) {
  keys.between("knee", own.knee, 1e-6, 100.0);
}
void describe_own(Keys& keys, loss::Fold& own) { keys.fraction("margin", own.margin); }

template <class Variant>
void describe_entry(Keys& keys, Variant& chosen) {
  keys.component(chosen);
  std::visit([&](auto& own) { keys.at_least("weight", own.weight, 0.0); }, chosen);
  std::visit([&](auto& own) { describe_own(keys, own); }, chosen);
}

// The losses that suit the optimisation of one pair, whose defaults differ from training's.

ImageLoss for_one_pair(const ImageLoss& chosen) {
  if (holds_alternative<loss::Lncc>(chosen)) return loss::Lncc{.kernel_size = 5};
  if (holds_alternative<loss::Mind>(chosen)) return loss::Mind{.radius = 0};
  return chosen;
}

/// The image losses have different scales, so each needs its own.
double stiffness_for(const ImageLoss& image) {
  static const std::map<std::string_view, double> weights = {
      {"ssd", 0.05}, {"gncc", 0.5}, {"gmi", 2}};
  return weights.contains(name_of(image)) ? weights.at(name_of(image)) : 0.7;
}

/// Tissue shears more easily than it changes its volume, and far more easily where it `slides`.
std::vector<Regularization> regularisers_for(const ImageLoss& image, bool slides) {
  const double weight = stiffness_for(image);
  if (slides)
    return {loss::TotalVariation{.knee = 0.2, .weight = 0.35 * weight},
            loss::Divergence{4 * weight}};
  return {loss::Diffusion{0.4 * weight}, loss::Divergence{0.7 * weight}};
}

}  // namespace

void describe(Keys& keys, ImageLoss& chosen) { describe_entry(keys, chosen); }
void describe(Keys& keys, Regularization& chosen) { describe_entry(keys, chosen); }

void describe(Keys& keys, Losses& losses, const DataSetup& data) {
  for_each_kind(losses, [&](const LossKind& kind, auto& entries) {
    keys.each(kind.name, entries, [&](Keys& entry, auto& chosen) {
      entry.require("name");
      describe_entry(entry, chosen);
      if (kind.name == "segmentation" && data.moving_extent != data.fixed_extent) {
        entry.reject("name", "segmentation needs the same shape for moving and fixed images");
      }
    });
  });
}

Losses pairwise_losses(std::string_view image_loss) {
  ImageLoss image;
  Keys().component("loss", std::string(image_loss), image);
  image = for_one_pair(image);
  return {.image = {image}, .regularization = regularisers_for(image, false)};
}

void describe_pairwise(Keys& keys, Losses& losses, bool slides) {
  for_each_kind(losses, [&](const LossKind& kind, const auto& entries) {
    if ((kind.needs_labels || kind.needs_points) && (keys.has(kind.name) || !entries.empty())) {
      keys.reject(kind.name, "labels and points are only for scoring here; remove this key");
    }
  });
  if (keys.is_reading() && losses.image.empty()) losses = pairwise_losses();
  keys.each("image", losses.image, [](Keys& entry, ImageLoss& chosen) {
    entry.component(chosen);
    if (entry.is_reading()) chosen = for_one_pair(chosen);
    describe(entry, chosen);
  });
  if (std::ranges::none_of(losses.image, [](const auto& own) { return weight_of(own) > 0; })) {
    keys.reject("image", "expected at least one loss with a weight above zero");
  }

  if (keys.is_reading()) losses.regularization = regularisers_for(losses.image.front(), slides);
  keys.each("regularization", losses.regularization, [&](Keys& entry, Regularization& chosen) {
    if (entry.is_reading()) chosen = loss::Diffusion{stiffness_for(losses.image.front())};
    describe(entry, chosen);
  });
  if (losses.regularization.empty()) keys.record("regularization", Setting::list());
}

}  // namespace voxwarp
