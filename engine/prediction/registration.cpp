#include "engine/prediction/registration.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "data/io/input_file.h"
#include "data/io/input_set.h"
#include "engine/optimisation/register_options.h"

namespace voxwarp {

namespace {

std::string identity_of(const RegisterOptions& options, const InitialTransform& initial) {
  std::string identity = to_string(to_config(options));
  for (const std::filesystem::path& file : initial.files) {
    check_readable(file);
    identity += fmt::format("\n{} {}", digest_of_files(file),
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
          identity_of(options, initial), [run](Device& device) -> Registrar {
            return [run, &device](const Pair& pair) { return run(pair, device); };
          }};
}

}  // namespace voxwarp
