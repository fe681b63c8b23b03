// The matrices of core/ops/axis_map.h in a device's memory, and the kernels that suit them.
#pragma once

#include <array>
#include <vector>

#include "core/ops/axis_map.h"
#include "core/ops/axis_map_kernel.h"

namespace voxwarp {

class SeparableMap {
 public:
  /// For the three components of a field.
  using Factors = std::array<float, 3>;
  static constexpr Factors kUnscaled{1, 1, 1};

  /// The axes take their turns from i to k, or from k to i.
  SeparableMap(Device& device, const std::vector<AxisMatrix>& matrices, bool starts_with_i);

  bool is_identity() const { return passes_.empty(); }
  /// It records no gradient.
  Tensor operator()(Tensor x, const Factors& factors = kUnscaled) const;

 private:
  /// A matrix without the zeros outside its band. The rows of a group start in the same column.
  struct Bands {
    int band = 1;
    Tensor first;
    Tensor weights;
  };
  struct Pass {
    int axis;
    int rows;
    Bands single;
    /// On a GPU, for a wide band.
    Bands grouped;
    /// Along i, a GPU's neighbouring threads read the same tap of neighbouring rows.
    bool is_by_tap;
  };

  static Bands bands_of(Device& device, const AxisMatrix& matrix, int rows_per_group,
                        bool is_by_tap);
  static kernels::BandedRows view_of(const Pass& pass);
  static Tensor run(const Pass& pass, const Tensor& x);
  /// No tensor unless a GPU can do it in one kernel.
  Tensor in_one_pass(const Tensor& x, const Factors& factors) const;

  std::vector<Pass> passes_;
};

}  // namespace voxwarp
