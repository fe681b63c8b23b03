#include "engine/prediction/registration.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/optimisation/optimise.h"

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

}  // namespace voxwarp
