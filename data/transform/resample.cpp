// Everything that evaluates a transform on a whole grid.
#include "core/ops/resample.h"
#include "core/cpu/cpu_device.h"
#include "core/error.h"
#include "data/geometry/grid.h"
#include "data/transform/chain.h"
#include "data/transform/grid_transform.h"
#include "data/volume.h"

namespace voxwarp {
namespace {

template <class Round>
Affine rounded(Affine map, const Round& round) {
  for (int axis = 0; axis < 3; ++axis) {
    for (Vec3& column : map.linear.columns) column[axis] = round(column[axis]);
    map.offset[axis] = round(map.offset[axis]);
  }
  return map;
}

/// Going to the world and back leaves rounding errors, which would blur a plain copy.
Affine snapped(const Affine& map) {
  return rounded(map,
                 [](double x) { return std::abs(x - std::round(x)) < 1e-9 ? std::round(x) : x; });
}

/// Rounded as a NIfTI header rounds it, so that the saved field warps exactly alike.
Grid grid_of_field(const Grid& grid) {
  Grid own = nearest_orthogonal(grid);
  own.voxel_to_lps = rounded(own.voxel_to_lps, [](double x) { return static_cast<float>(x); });
  return own;
}

/// The sampler solves for no inverse, and takes only so many fields.
bool suits_sampler(const Chain& chain) {
  int fields = 0;
  for (const Chain::Step& step : chain.steps) {
    if (std::holds_alternative<FieldInverter>(step)) return false;
    fields += std::holds_alternative<Affine>(step) ? 0 : 1;
  }
  return fields <= kernels::VoxelChain::kMostLinks;
}

Image field_point_by_point(const Chain& chain, const Grid& grid) {
  Image field = Image::filled(grid, 0, 3);
  for_each_row(grid.extent, [&](int j, int k) {
    const auto at = [&](int i) { return grid.voxel_to_lps(Vec3::of(i, j, k)); };
    Points row(grid.extent.i);
    for (int i = 0; i < grid.extent.i; ++i) row[i] = at(i);
    chain.carry(row);
    for (int i = 0; i < grid.extent.i; ++i) {
      kernels::set_vector(field.values.data(), grid.extent.offset(i, j, k), row[i] - at(i));
    }
  });
  return field;
}

/// The recursive filter of Unser, Aldroubi and Eden (1993), on a line that is mirrored at its ends.
void to_spline(std::vector<double>& line) {
  const double pole = std::sqrt(3.0) - 2;
  const Index size = std::ssize(line);
  constexpr int kReach = 24;
  double start = 0;
  for (int n = kReach; n >= 0; --n)
    start = pole * start + line[kernels::ResampleWidely::mirrored(n, static_cast<int>(size))];
  line[0] = start;
  for (Index n = 1; n < size; ++n) line[n] += pole * line[n - 1];
  line[size - 1] = pole / (pole * pole - 1) * (line[size - 1] + pole * line[size - 2]);
  for (Index n = size - 2; n >= 0; --n) line[n] = pole * (line[n + 1] - line[n]);
  for (double& value : line) value *= 6;
}

Image spline_coefficients(Image image) {
  check_image(image, "the image to resample");
  for (int axis = 0; axis < 3; ++axis) {
    if (image.extent()[axis] > 1) filter_lines(image, axis, to_spline);
  }
  return image;
}

/// A transform on a grid, ready for one device. The CPU uses images where they lie.
class Sampler {
 public:
  Sampler(const Transform& transform, const Grid& grid, Device* device)
      : grid_(grid), device_(device_or_host(device)), transform_(transform) {
    check_grid(grid, "the result");
    if (device != nullptr) device->make_current();
  }

  Image sample(const Sampled& source) { return collect(kernel_for(source), source.channels); }

  void sample_into(float* out, const Sampled& source) {
    kernels::Resample kernel = kernel_for(source);
    kernel.out = out;
    resample(device_, grid_.extent, kernel);
  }

  Image field_in_millimetres() {
    if (!suits_sampler(Chain::of(transform_)))
      return field_point_by_point(Chain::of(transform_), grid_);
    return collect(kernels::ChainDisplacement{chain_to({}), snapped(grid_.voxel_to_lps)}, 3);
  }

  Tensor field_in_voxels_of(const Grid& moving) {
    return run(kernels::ChainDisplacement{chain_to(moving.lps_to_voxel())}, 3);
  }

 private:
  kernels::Resample kernel_for(const Sampled& source) {
    const Image& image = source.image;
    check_image(image, "the image to resample");
    return {chain_to(image.grid.lps_to_voxel()),
            (source.resident != nullptr ? source.resident : share(image)) + source.first_channel,
            {1, image.extent(), image.channels},
            source.channels,
            source.reading,
            source.fill};
  }

  const float* share(const Image& image) {
    if (device_.kind() == DeviceKind::cpu) return image.values.data();
    const Shape shape{1, image.extent(), image.channels};
    return uploads_.emplace_back(Tensor::from_host(device_, shape, image.values)).data();
  }

  /// From the grid's voxels, through the transform, and then through `last`.
  kernels::VoxelChain chain_to(const Affine& last) {
    if (!suits_sampler(Chain::of(transform_))) {
      transform_ = Transform::displacement(field_in_millimetres());
    }
    kernels::VoxelChain chain{grid_.voxel_to_lps};
    Affine* latest = &chain.start;
    const auto append = [&](const Affine& next) {
      *latest = snapped(next * *latest);
      if (chain.count == 0) return;
      Matrix3& scale = chain.links[chain.count - 1].scale;
      scale = next.linear * scale;
    };
    Affine pending;
    for (const Chain::Step& step : Chain::of(transform_).steps) {
      if (const auto* map = std::get_if<Affine>(&step)) {
        pending = *map * pending;
        continue;
      }
      const Field& field = *std::get<std::shared_ptr<const Field>>(step);
      append(field.lps_to_voxel * std::exchange(pending, {}));
      kernels::FieldLink& link = chain.links[chain.count++] = field.link();
      link.field = share(field.lps_mm);
      latest = &link.map;
    }
    append(last * pending);
    return chain;
  }

  template <class Kernel>
  Tensor run(Kernel kernel, int channels) {
    Tensor out = Tensor::uninitialised(device_, {1, grid_.extent, channels});
    kernel.out = out.data();
    resample(device_, grid_.extent, kernel);
    return out;
  }

  template <class Kernel>
  Image collect(Kernel kernel, int channels) {
    if (device_.kind() == DeviceKind::gpu)
      return {grid_, channels, run(kernel, channels).to_host()};
    Image out = Image::filled(grid_, 0, channels);
    kernel.out = out.values.data();
    resample(device_, grid_.extent, kernel);
    return out;
  }

  Grid grid_;
  Device& device_;
  Transform transform_;
  std::vector<Tensor> uploads_;
};

}  // namespace

Image Transform::as_field(const Grid& grid, Device* device) const {
  check_grid(grid, "the result");
  const Grid target = grid_of_field(grid);
  const Image* dense = dense_field_of(*this);
  if (dense != nullptr && dense->extent() == grid.extent &&
      dense->grid.voxel_to_lps == grid.voxel_to_lps && is_orthogonal(grid)) {
    return {target, 3, dense->values};
  }
  return Sampler(*this, target, device).field_in_millimetres();
}

Image resample(const Image& image, const Transform& transform, const Grid& grid,
               const ResampleOptions& options) {
  using kernels::Reading;
  constexpr std::array kReadings{Reading::linear, Reading::nearest, Reading::cubic, Reading::label};
  const Reading reading = kReadings.at(static_cast<int>(options.interpolation));
  if (!image.large_ids.empty() &&
      (reading == Reading::linear || reading == Reading::cubic || options.fill != 0))
    throw InputError(
        "a label map with ids beyond 2^24 cannot be blended, or filled with other than 0");
  Sampler sampler(transform, grid, options.device);
  const auto sample = [&](const Image& values) {
    return sampler.sample({values, reading, options.fill});
  };
  Image result = reading == Reading::cubic ? sample(spline_coefficients(image)) : sample(image);
  result.large_ids = image.large_ids;
  result.timing = image.timing;
  return result;
}

Image resample_mask(const Image& masks, int channel, const Transform& transform, const Grid& grid,
                    Device* device) {
  return Sampler(transform, grid, device).sample({masks, kernels::Reading::mask, 0, channel, 1});
}

Device& device_or_host(Device* device) {
  if (device != nullptr) return *device;
  // It is never made current.
  thread_local const auto host = open_cpu({.threads = cpu::thread_count()});
  return *host;
}

void resample_into(float* out, const Sampled& source, const Transform& transform, const Grid& grid,
                   Device* device) {
  Sampler(transform, grid, device).sample_into(out, source);
}

Tensor voxel_field(const Transform& transform, const Grid& fixed, const Grid& moving,
                   Device& device) {
  return Sampler(transform, fixed, &device).field_in_voxels_of(moving);
}

}  // namespace voxwarp
