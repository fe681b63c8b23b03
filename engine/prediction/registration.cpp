#include "engine/prediction/registration.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "data/io/input_file.h"
#include "engine/optimisation/register_options.h"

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

std::string identity_of(const Setting& config, const InitialTransform& initial) {
  // The settings are spelled out over the defaults of version 0.1.0, so that --resume completes
  // what any version began with the same command.
  RegisterOptions spelled{.deformable = {}};
  Keys keys(config);
  describe(keys, spelled);
  std::string identity = to_string(with_defaults(config, keys.resolved()));
  for (const std::filesystem::path& file : initial.files) {
    check_readable(file);
    identity += fmt::format("\n{} {} {} {}", canonical(file).string(), file_size(file),
                            last_write_time(file).time_since_epoch().count(),
                            static_cast<int>(initial.from.value_or(Convention::itk)));
  }
  return identity;
}

}  // namespace

RegistrationMethod optimisation_method(const Setting& config, const InitialTransform& initial) {
  const auto options = from_config<RegisterOptions>(config);
  std::vector<std::string_view> stages;
  for (const StageName stage : options.stages)
    stages.push_back(kStageNames[static_cast<int>(stage)]);
  const auto run = [options, initial](const Pair& pair, Device& device) {
    const Grid& fixed = pair.fixed.image.grid;
    const Grid& moving = pair.moving.image.grid;
    std::optional<Transform> start;
    if (initial.in_memory) start = onto_slice(*initial.in_memory, fixed, moving);
    if (!initial.files.empty()) {
      start = onto_slice(read_transforms(initial.files, initial.from, {fixed, moving}).transform,
                         fixed, moving);
    }
    auto [transform, linear] = register_pair(pair, options, device, start);
    return Registration{.start = start ? *start : align(pair, options.start),
                        .transform = std::move(transform),
                        .linear = linear};
  };
  return {fmt::format("optimisation of {}: {}", name_of(options.deformable.losses.image.at(0)),
                      join_names(stages)),
          identity_of(config, initial), [run](Device& device) -> Registrar {
            return [run, &device](const Pair& pair) { return run(pair, device); };
          }};
}

}  // namespace voxwarp
