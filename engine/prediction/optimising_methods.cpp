#include "engine/prediction/registration.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/optimisation/optimise.h"
#include "engine/optimisation/pyramid.h"

namespace voxwarp {

namespace {

/// `given`, followed by what it leaves to the defaults. Stored results know their settings by this
/// text, so its order of keys stays, and so does its silence about a default intensity.
Setting with_defaults(Setting given, Setting resolved) {
  constexpr std::array<std::string_view, 5> kFirst{"name", "kernel_size", "smooth_nr", "radius",
                                                   "weight"};
  if (given.kind == Setting::Kind::null) given.kind = resolved.kind;
  for (std::size_t n = 0; given.kind == Setting::Kind::list && n < given.children.size(); ++n) {
    given.children[n] = with_defaults(
        given.children[n], given.children.size() == 1 ? resolved : resolved.children.at(n));
  }
  if (given.kind != Setting::Kind::map)
    return given.children.empty() && given.text.empty() ? resolved : given;
  std::ranges::stable_sort(resolved.children, {}, [&](const Setting& entry) {
    return std::ranges::find(kFirst, entry.key);
  });
  for (const Setting& entry : resolved.children) {
    const Setting* own = given.find(entry.key);
    if (own != nullptr || entry.key != "intensity")
      given.set(entry.key, with_defaults(own != nullptr ? *own : Setting{}, entry));
  }
  return given;
}

}  // namespace

RegistrationMethod optimisation_method(const Setting& config) {
  const auto options = from_config<RegisterOptions>(config);
  return {fmt::format("affine and deformable optimisation of {}",
                      name_of(options.deformable.losses.image.at(0))),
          to_string(with_defaults(config, to_config(options))),
          [options](Device& device) -> Registrar {
            return [options, &device](const Pair& pair) {
              return Registration{align(pair, options.start), register_pair(pair, options, device)};
            };
          }};
}

RegistrationMethod refined(RegistrationMethod network, const Losses& trained_with,
                           const Refinement& refinement) {
  const auto first = std::ranges::find_if(trained_with.image, [](const ImageLoss& loss) {
    return std::visit([](const auto& chosen) { return chosen.weight > 0; }, loss);
  });
  const DeformableStage stage{.losses = first == trained_with.image.end()
                                            ? pairwise_losses()
                                            : pairwise_losses(name_of(*first)),
                              .steps = refinement.steps,
                              .levels = 1,
                              .step_size = 0.1};
  const std::optional<double> mm = refinement.spacing_mm;
  const std::string suffix = fmt::format(", refined for {} steps{}", stage.steps,
                                         mm ? fmt::format(" at {} mm", *mm) : std::string());
  return {
      network.description + suffix, network.identity + suffix,
      [stage, mm, make_first = std::move(network.make_registrar)](Device& device) -> Registrar {
        return [stage, mm, predict = make_first(device), &device](const Pair& pair) {
          Registration registration = predict(pair);
          NetworkView& view = registration.network.value();
          view = {view.grids, view.intensity};
          if (mm)
            view.grids = {at_spacing(view.grids.moving, *mm), at_spacing(view.grids.fixed, *mm)};
          registration.transform = optimise(pair, registration.transform.value(), {stage}, device,
                                            {view.intensity, view.grids});
          return registration;
        };
      }};
}

}  // namespace voxwarp
