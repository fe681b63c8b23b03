#include "data/metrics/field_metrics.h"

#include "core/error.h"
#include "data/transform/interpolation.h"

namespace voxwarp {
namespace {

constexpr double kSmallestDeterminant = 1e-9;

// With M the grid's map from voxels to millimetres, det(I + du/dx) = det(M + du/dvoxel) / det M.
class Differences {
 public:
  explicit Differences(const DisplacementField& field)
      : values_(field.lps_mm.values.data()),
        extent_(field.grid().extent),
        axes_(field.grid().voxel_to_lps.linear),
        inverse_voxel_volume_(1 / axes_.determinant()) {}

  /// A column of M + du/dvoxel, from the voxels that lie `before` and `after` the one at `offset`.
  Vec3 column(Index offset, int axis, int before, int after) const {
    const Index stride = extent_.stride(axis);
    const Vec3 change =
        vector_at(values_, offset + after * stride) - vector_at(values_, offset - before * stride);
    return axes_.columns[axis] + (before + after == 2 ? 0.5 : 1) * change;
  }

  double determinant(const Vec3& i, const Vec3& j, const Vec3& k) const {
    return inverse_voxel_volume_ * dot(i, cross(j, k));
  }

  bool folds_on_any_side(Index offset) const {
    const auto sides = [&](int axis) {
      return std::array{column(offset, axis, 1, 0), column(offset, axis, 0, 1)};
    };
    const std::array<std::array<Vec3, 2>, 3> columns = {sides(0), sides(1), sides(2)};
    double lowest = 1;
    for (const Vec3& k : columns[2]) {
      for (const Vec3& j : columns[1]) {
        for (const Vec3& i : columns[0]) lowest = std::min(lowest, determinant(i, j, k));
      }
    }
    return lowest <= 0;
  }

  double central_determinant(int i, int j, int k) const {
    const auto central = [&](int axis, int at) {
      return column(extent_.offset(i, j, k), axis, at > 0 ? 1 : 0, at + 1 < extent_[axis] ? 1 : 0);
    };
    return determinant(central(0, i), central(1, j), central(2, k));
  }

 private:
  const float* values_;
  Extent extent_;
  Matrix3 axes_;
  double inverse_voxel_volume_;
};

struct Tally {
  double folded = 0;
  double folded_strict = 0;
  double logs = 0;
  double squared_logs = 0;
};

}  // namespace

Image jacobian_determinants(const DisplacementField& field) {
  const Differences differences(field);
  Image determinants = Image::filled(field.grid());
  for_each_row(field.grid().extent, [&](int j, int k) {
    for (int i = 0; i < field.grid().extent.i; ++i) {
      determinants.at(i, j, k) = static_cast<float>(differences.central_determinant(i, j, k));
    }
  });
  return determinants;
}

std::optional<FieldRegularity> measure_regularity(const DisplacementField& field) {
  const Extent extent = field.grid().extent;
  const Extent interior{extent.i - 2, extent.j - 2, extent.k - 2};
  if (std::min({interior.i, interior.j, interior.k}) < 1) return {};

  const Differences differences(field);
  // A tally for each row keeps the order of the sums the same for any number of threads.
  std::vector<Tally> rows(Index{interior.j} * interior.k);
  for_each_row(interior, [&](int j, int k) {
    Tally row;
    for (int i = 1; i <= interior.i; ++i) {
      const double determinant = differences.central_determinant(i, j + 1, k + 1);
      const double log = std::log(std::max(determinant, kSmallestDeterminant));
      row.folded += determinant <= 0 ? 1 : 0;
      row.folded_strict += differences.folds_on_any_side(extent.offset(i, j + 1, k + 1)) ? 1 : 0;
      row.logs += log;
      row.squared_logs += log * log;
    }
    rows[Index{k} * interior.j + j] = row;
  });

  const auto mean = [&](double Tally::*member) {
    double sum = 0;
    for (const Tally& row : rows) sum += row.*member;
    return sum / static_cast<double>(interior.voxels());
  };
  const double variance = mean(&Tally::squared_logs) - std::pow(mean(&Tally::logs), 2);
  return FieldRegularity{100 * mean(&Tally::folded), 100 * mean(&Tally::folded_strict),
                         std::sqrt(std::max(variance, 0.0))};
}

std::vector<double> landmark_errors_mm(const DisplacementField& field,
                                       const std::vector<Vec3>& fixed_points_lps,
                                       const std::vector<Vec3>& moving_points_lps) {
  if (fixed_points_lps.size() != moving_points_lps.size()) {
    throw InputError(
        "there are {} fixed points and {} moving points\n"
        "  points are matched by row, so both files need the same number",
        fixed_points_lps.size(), moving_points_lps.size());
  }
  std::vector<double> errors(fixed_points_lps.size());
  for (std::size_t n = 0; n < errors.size(); ++n) {
    errors[n] = length(field(fixed_points_lps[n]) - moving_points_lps[n]);
  }
  return errors;
}

}  // namespace voxwarp
