#include "engine/optimisation/optimising_registrar.h"

#include <memory>
#include <utility>

#include "core/error.h"
#include "core/ops/affine_field.h"
#include "core/ops/arithmetic.h"
#include "core/ops/axis_map.h"
#include "data/geometry/orientation.h"
#include "engine/batches.h"
#include "engine/optimisation/affine_search.h"
#include "engine/optimisation/working_pair.h"
#include "models/pairwise/velocity_search.h"

namespace voxwarp {
namespace {

/// Unless the user chooses a spacing: a minute or two on a few cores.
constexpr double kMostVoxels = 8e6;
constexpr int kMostLevels = 8;

struct RegisterOptions {
  AffineOptions affine;
  VelocityOptions velocity;
  std::optional<double> spacing_mm;
  /// Its losses keep nothing that changes, so replicas may share it.
  std::shared_ptr<const Criterion> criterion;
};

RegisterOptions read_register_options(const Options& section) {
  RegisterOptions options;
  AffineOptions& affine = options.affine;
  affine.starts = section.choice<std::vector<Align>>("align",
                                                     {{"best", affine.starts},
                                                      {"centre", {Align::centre}},
                                                      {"header", {Align::header}},
                                                      {"mass", {Align::mass}}},
                                                     "best");
  affine.steps = section.at_least("affine_steps", 0, affine.steps);
  if (section.has("intensity")) affine.intensity = read_intensity_scaling(section);

  VelocityOptions& velocity = options.velocity;
  velocity.steps = section.at_least("steps", 0, velocity.steps);
  velocity.levels = section.at_least("levels", 1, velocity.levels);
  if (velocity.levels > kMostLevels) section.reject("levels", "expected at most 8");
  velocity.step_voxels = section.positive("step_size", velocity.step_voxels);
  velocity.blur_voxels = section.at_least("blur", 0.0, velocity.blur_voxels);
  if (velocity.blur_voxels > 100) section.reject("blur", "expected at most 100");
  if (section.has("spacing")) options.spacing_mm = section.positive("spacing");

  options.criterion = std::make_shared<Criterion>(section.section("loss"),
                                                  data_setup_of({.intensity = affine.intensity}));
  return options;
}

Registration deform(PlacedPair pair, const Tensor& start, const Criterion& criterion,
                    const VelocityOptions& options, Device& device) {
  const PairBatch batch = upload_pairs(device, {&pair, 1}, {.masks = true});
  Image field =
      download_volume(optimise_field(batch, start, criterion, options), 0, pair.fixed.placement());
  return {.pair = std::move(pair), .ddf = std::move(field)};
}

Registration register_pair(const Scan& moving, const Scan& fixed, const RegisterOptions& options,
                           Device& device) {
  const Affine to_moving = find_affine(moving, fixed, *options.criterion, options.affine, device);
  const Grid own = reoriented(fixed.image.grid, {});
  const Grid grid = at_spacing(own, options.spacing_mm.value_or(spacing_for(own, kMostVoxels)));
  const IntensityScaling& intensity = options.affine.intensity;
  Registration registration =
      deform({place_for_optimising(moving, {grid.extent, to_moving * grid.voxel_to_lps}, intensity),
              place_for_optimising(fixed, grid, intensity)},
             {}, *options.criterion, options.velocity, device);
  registration.start_lps = starting_alignment(moving, fixed, options.affine.starts.front());
  return registration;
}

/// The same mapping between the grids of `to`, which cover the same space as those of `from`.
Tensor carry_field(const Tensor& field, const PairPlacement& from, const PairPlacement& to) {
  const Affine into_moving = to.moving.lps_to_voxel() * from.moving.voxel_to_lps;
  const Affine unmoved = into_moving * from.fixed.lps_to_voxel() * to.fixed.voxel_to_lps;
  std::array<float, 3> factors{};
  for (int axis = 0; axis < 3; ++axis) {
    factors[axis] = static_cast<float>(into_moving.linear.columns[axis][axis]);
  }
  const Tensor theta = Tensor::from_host(field.device(), Shape::vector(12), theta_of(unmoved));
  return add(scale_components(resize(field, to.fixed.extent), factors),
             affine_field(theta, to.fixed.extent));
}

Registration refine(const Scan& moving, const Scan& fixed, const Registration& first,
                    const RegisterOptions& options, Device& device) {
  const PairPlacement from = first.pair.placement();
  PairPlacement to = from;
  if (options.spacing_mm) {
    to = {at_spacing(from.moving, *options.spacing_mm),
          at_spacing(from.fixed, *options.spacing_mm)};
  }
  expect(first.ddf.has_value(), "refine: there is no field to start from");
  const Tensor field = Tensor::from_host(device, {1, from.fixed.extent, 3}, first.ddf->values);
  const IntensityScaling& intensity = options.affine.intensity;
  Registration registration = deform({place_for_optimising(moving, to.moving, intensity),
                                      place_for_optimising(fixed, to.fixed, intensity)},
                                     options.spacing_mm ? carry_field(field, from, to) : field,
                                     *options.criterion, options.velocity, device);
  registration.start_lps = first.start_lps;
  return registration;
}

}  // namespace

RegistrationMethod optimisation_method(Setting& config) {
  const Options root(config);
  const Options section = root.section("register");
  const RegisterOptions options = read_register_options(section);
  root.reject_unknown_keys();
  const auto loss = section.section("loss").sections("image")[0].require<std::string>("name");
  return {"affine and deformable optimisation of " + loss, to_string(config),
          [options](Device& device) -> Registrar {
            return [options, &device](const Scan& moving, const Scan& fixed) {
              return register_pair(moving, fixed, options, device);
            };
          }};
}

RegistrationMethod refined(RegistrationMethod network, const Recipe& recipe,
                           const Preprocessing& preprocessing, const Refinement& refinement) {
  Setting trained = recipe.config;
  Setting loss = Setting::map();
  for (const Options& image : Options(trained).section("train").section("loss").sections("image")) {
    if (image.require<double>("weight") == 0) continue;
    Options(loss).section("image").get("name", image.require<std::string>("name"));
  }
  const RegisterOptions options{{.intensity = preprocessing.intensity},
                                {.levels = 1, .steps = refinement.steps, .step_voxels = 0.1},
                                refinement.spacing_mm,
                                std::make_shared<Criterion>(Options(loss), recipe.data)};
  const std::string suffix = fmt::format(
      ", refined for {} steps{}", refinement.steps,
      refinement.spacing_mm ? fmt::format(" at {} mm", *refinement.spacing_mm) : std::string());
  return {network.description + suffix, network.identity + suffix,
          [options, make_first = std::move(network.make_registrar)](Device& device) -> Registrar {
            return [options, first = make_first(device), &device](const Scan& moving,
                                                                  const Scan& fixed) {
              return refine(moving, fixed, first(moving, fixed), options, device);
            };
          }};
}

}  // namespace voxwarp
