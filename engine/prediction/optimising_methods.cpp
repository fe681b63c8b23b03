#include "engine/prediction/optimising_methods.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/optimisation/pyramid.h"

namespace voxwarp {

RegistrationMethod optimisation_method(const RegisterOptions& options) {
  return {fmt::format("affine and deformable optimisation of {}",
                      name_of(options.deformable.losses.image.at(0))),
          to_string(to_config(options)), [options](Device& device) -> Registrar {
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
