#include "engine/optimisation/optimising_registrar.h"

#include <algorithm>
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
#include "models/losses/pairwise_defaults.h"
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
  Losses losses;
  /// Its losses keep nothing that changes, so replicas may share it.
  std::shared_ptr<const Criterion> criterion;
};

RegisterOptions read_register_options(Keys& section) {
  RegisterOptions options;
  AffineOptions& affine = options.affine;
  const std::vector<std::vector<Align>> starts = {
      affine.starts, {Align::centre}, {Align::header}, {Align::mass}};
  std::string align = "best";
  affine.starts = starts[section.position_of("align", align, {"best", "centre", "header", "mass"})];
  section.at_least("affine_steps", affine.steps, 0);
  describe_intensity(section, affine.intensity);

  VelocityOptions& velocity = options.velocity;
  section.at_least("steps", velocity.steps, 0);
  section.between("levels", velocity.levels, 1, kMostLevels);
  section.positive("step_size", velocity.step_voxels);
  section.between("blur", velocity.blur_voxels, 0.0, 100.0);
  if (section.present("spacing", options.spacing_mm))
    section.positive("spacing", *options.spacing_mm);

  describe_pairwise(section.section("loss"), options.losses);
  options.criterion =
      std::make_shared<Criterion>(options.losses, data_setup_of({.intensity = affine.intensity}));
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

RegistrationMethod optimisation_method(const Setting& config) {
  Keys root(config);
  const RegisterOptions options = read_register_options(root.section("register"));
  root.reject_unknown_keys();
  return {fmt::format("affine and deformable optimisation of {}", name_of(options.losses.image[0])),
          to_string(root.resolved()), [options](Device& device) -> Registrar {
            return [options, &device](const Scan& moving, const Scan& fixed) {
              return register_pair(moving, fixed, options, device);
            };
          }};
}

RegistrationMethod refined(RegistrationMethod network, const Recipe& recipe,
                           const Preprocessing& preprocessing, const Refinement& refinement) {
  const std::vector<ImageLoss>& trained = recipe.losses.image;
  const auto used =
      std::ranges::find_if(trained, [](const auto& own) { return weight_of(own) > 0; });
  const Losses losses = used == trained.end() ? pairwise_losses() : pairwise_losses(name_of(*used));
  const RegisterOptions options{{.intensity = preprocessing.intensity},
                                {.levels = 1, .steps = refinement.steps, .step_voxels = 0.1},
                                refinement.spacing_mm,
                                losses,
                                std::make_shared<Criterion>(losses, recipe.data)};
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
