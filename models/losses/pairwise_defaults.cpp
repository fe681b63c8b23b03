// The losses that suit the optimisation of one pair, whose defaults differ from training's.
#include <algorithm>
#include <map>

#include "models/losses/loss.h"

namespace voxwarp {
namespace {

ImageLoss for_one_pair(const ImageLoss& chosen) {
  // With a constant in the numerator, two blank windows would count as a perfect match.
  if (holds_alternative<loss::Lncc>(chosen)) return loss::Lncc{.kernel_size = 5, .smooth_nr = 0};
  if (holds_alternative<loss::Mind>(chosen)) return loss::Mind{.radius = 0};
  return chosen;
}

/// The image losses have different scales, so each needs its own weight of diffusion.
loss::Diffusion diffusion_for(const ImageLoss& image) {
  static const std::map<std::string_view, double> weights = {
      {"ssd", 0.05}, {"gncc", 0.5}, {"gmi", 2}};
  return {.weight = weights.contains(name_of(image)) ? weights.at(name_of(image)) : 0.7};
}

}  // namespace

Losses pairwise_losses(std::string_view image_loss) {
  ImageLoss image;
  Keys().component("loss", std::string(image_loss), image);
  image = for_one_pair(image);
  return {.image = {image}, .regularization = {diffusion_for(image)}};
}

void describe_pairwise(Keys& keys, Losses& losses) {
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

  const loss::Diffusion diffusion = diffusion_for(losses.image.front());
  if (keys.has("image")) losses.regularization = {diffusion};
  keys.each("regularization", losses.regularization, [&](Keys& entry, Regularization& chosen) {
    if (entry.is_reading()) chosen = diffusion;
    describe(entry, chosen);
  });
  if (losses.regularization.empty()) keys.record("regularization", Setting::list());
}

}  // namespace voxwarp
