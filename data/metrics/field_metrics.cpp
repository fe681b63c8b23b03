#include "data/metrics/metrics.h"

#include <algorithm>
#include <vector>

#include "core/launch.h"
#include "core/ops/measures_kernel.h"
#include "data/transform/grid_transform.h"

namespace voxwarp {
namespace {

using kernels::vector_at;

kernels::Determinants determinants_of(const Image& lps_mm) {
  return kernels::Determinants::of(lps_mm.values.data(), lps_mm.extent(),
                                   lps_mm.grid.voxel_to_lps.linear);
}

/// Adds up the terms of `term(i, j, k)` in an order that does not depend on the number of threads.
template <class Term>
auto sum_over(Extent extent, const Term& term) {
  using Terms = decltype(term(0, 0, 0));
  const auto add = [](Terms& sum, const Terms& terms) {
    for (std::size_t n = 0; n < sum.size(); ++n) sum[n] += terms[n];
  };
  std::vector<Terms> rows(Index{extent.j} * extent.k);
  for_each_row(extent, [&](int j, int k) {
    Terms row{};
    for (int i = 0; i < extent.i; ++i) add(row, term(i, j, k));
    rows[Index{k} * extent.j + j] = row;
  });
  Terms total{};
  for (const Terms& row : rows) add(total, row);
  return total;
}

}  // namespace

Image jacobian_determinants(const Image& lps_mm) {
  const kernels::Determinants of = determinants_of(lps_mm);
  Image determinants = Image::filled(lps_mm.grid);
  for_each_row(lps_mm.extent(), [&](int j, int k) {
    for (int i = 0; i < lps_mm.extent().i; ++i) {
      determinants.at(i, j, k) = static_cast<float>(of.central({i, j, k}));
    }
  });
  return determinants;
}

Image log_jacobian(const Image& lps_mm, double linear_ratio) {
  Image logs = jacobian_determinants(lps_mm);
  for (float& value : logs.values)
    value = std::log(std::max(value / static_cast<float>(linear_ratio), 1e-3F));
  return logs;
}

FieldRegularity measure_regularity(const Image& lps_mm, Device* device,
                                   const std::vector<std::uint8_t>& is_tissue) {
  Extent interior = lps_mm.extent();
  Extent border;
  for (int axis = 0; axis < 3; ++axis) {
    border[axis] = interior[axis] > 2 ? 1 : 0;
    interior[axis] -= 2 * border[axis];
  }
  Device& own = device_or_host(device);
  kernels::SumRegularity kernel{determinants_of(lps_mm), border};
  Tensor tissue;
  if (!is_tissue.empty()) {
    tissue = Tensor::from_host(own, {1, lps_mm.extent(), 1}, is_tissue);
    kernel.is_tissue = tissue.data<std::uint8_t>();
  }
  Tensor uploaded;
  if (own.kind() == DeviceKind::gpu) {
    uploaded = Tensor::from_host(own, {1, lps_mm.extent(), 3}, lps_mm.values);
    kernel.determinants.field = uploaded.data();
  }
  std::vector<double> means = reduce(own, {1, interior, 1}, kernel).to_host<double>();
  for (double& sum : means) sum /= static_cast<double>(interior.voxels());
  return {100 * means[0], means[3] > 0 ? 100 * means[4] / means[3] : 0,
          std::sqrt(std::max(means[2] - squared(means[1]), 0.0))};
}

double inverse_residual_voxels(const Image& field, const Image& inverse) {
  const kernels::FieldLink back{inverse.values.data(), inverse.extent(), false,
                                inverse.grid.voxel_to_lps};
  const Affine lps_to_inverse = inverse.grid.lps_to_voxel();
  const Affine lps_to_field = field.grid.lps_to_voxel();
  const auto [distance, count] = sum_over(field.extent(), [&](int i, int j, int k) {
    const Vec3 voxel = Vec3::of(i, j, k);
    const Vec3 landed =
        lps_to_inverse(field.grid.voxel_to_lps(voxel) +
                       vector_at(field.values.data(), field.extent().offset(i, j, k)));
    if (!inverse.grid.contains_voxel(landed)) return std::array{0.0, 0.0};
    return std::array{length(lps_to_field(back(landed)) - voxel), 1.0};
  });
  return distance / count;
}

}  // namespace voxwarp
