// Trilinear cells (core/ops/trilinear.h) for a block of voxels at once. A cell at the volume's edge
// is moved inside and its weights with it, so that its corners always lie at the same offsets.
#if defined(VOXWARP_CPU_CELLS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXWARP_CPU_CELLS_INL_H
#undef VOXWARP_CPU_CELLS_INL_H
#else
#define VOXWARP_CPU_CELLS_INL_H
#endif

#include <cstring>

#include "core/cpu/kernels/field_lookup.h"
#include "core/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {

using V = hn::Vec<Floats>;

/// As in kernels::AxisCell. A NaN becomes the lower bound, so it too looks outside the volume.
HWY_INLINE V bounded_shift(V shift) {
  return hn::Min(hn::Max(shift, hn::Set(Floats(), -1e6F)), hn::Set(Floats(), 1e6F));
}

/// The cells that a block of consecutive voxels, in one plane of a field, look into.
class Cells {
 public:
  static constexpr int kMost = 128;

  explicit Cells(const FieldLookup& lookup)
      : lookup_(lookup), inverse_length_(1 / static_cast<float>(lookup.grid.i)) {}

  /// Calls body() for each block of a plane, which is counted across the samples. Only with
  /// `kSlopes` may the body differentiate.
  template <bool kSlopes, class Body>
  HWY_INLINE void for_each_block(Index plane, const Body& body) {
    for_blocks<kSlopes>(plane, 0, lookup_.grid.stride(2), body);
  }

  /// The same for one of FieldLookup's strips.
  template <bool kSlopes, class Body>
  HWY_INLINE void for_each_block_of_strip(Index strip, const Body& body) {
    const Index begin = strip % lookup_.strips() * FieldLookup::kStripVoxels;
    for_blocks<kSlopes>(strip / lookup_.strips(), begin,
                        HWY_MIN(begin + FieldLookup::kStripVoxels, lookup_.grid.stride(2)), body);
  }

  template <bool kSlopes, class Body>
  HWY_INLINE void for_blocks(Index plane, Index begin, Index end, const Body& body) {
    const Index voxels = lookup_.grid.stride(2);
    sample_ = plane / lookup_.grid.k;
    k_ = static_cast<int>(plane % lookup_.grid.k);
    for (Index start = begin; start < end; start += kMost) {
      first_ = plane * voxels + start;
      count_ = static_cast<int>(HWY_MIN(kMost, end - start));
      first_i_ = static_cast<int>(start % lookup_.grid.i);
      first_j_ = static_cast<int>(start / lookup_.grid.i);
      if (lookup_.outside == Outside::border) {
        locate<kSlopes, Outside::border>();
      } else {
        locate<kSlopes, Outside::zero>();
      }
      body();
    }
  }

  Index sample() const { return sample_; }
  /// The block's first voxel, counted across the samples.
  Index first() const { return first_; }
  int count() const { return count_; }

  /// Of corner 0 within its sample of the volume, in voxels.
  Index offset(int at) const { return offsets_[at]; }
  /// From corner 0 to another, in voxels.
  Index step(int corner) const {
    const Extent& volume = lookup_.volume;
    return volume.offset(corner & 1, volume.j > 1 ? corner >> 1 & 1 : 0,
                         volume.k > 1 ? corner >> 2 : 0);
  }

  // The remaining members work on the vector of voxels that starts at `at`.

  HWY_INLINE void coordinates(int at, V (&position)[3]) const {
    const V length = hn::Set(d, static_cast<float>(lookup_.grid.i));
    const V along = hn::Iota(d, static_cast<float>(first_i_ + at));
    // The half keeps the rounded quotient clear of a whole number.
    const V rows = hn::Floor((along + hn::Set(d, 0.5F)) * hn::Set(d, inverse_length_));
    position[0] = hn::NegMulAdd(rows, length, along);
    position[1] = rows + hn::Set(d, static_cast<float>(first_j_));
    position[2] = hn::Set(d, static_cast<float>(k_));
  }

  HWY_INLINE V weight(int at, int corner) const {
    return axis_weight(at, 0, corner & 1) *
           (axis_weight(at, 1, corner >> 1 & 1) * axis_weight(at, 2, corner >> 2));
  }

  /// Stores the derivative of the interpolation of `values` in a field's gradient.
  HWY_INLINE void differentiate(int at, const V (&values)[8], float* gradient) const {
    V along[] = {hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    VOXWARP_UNROLLED
    for (int row = 0; row < 4; ++row) {
      const int j = row & 1;
      const int k = row >> 1;
      const V level = hn::MulAdd(axis_weight(at, 0, 0), values[2 * row],
                                 axis_weight(at, 0, 1) * values[2 * row + 1]);
      const V rise =
          hn::MulAdd(slope(at, 0, 0), values[2 * row], slope(at, 0, 1) * values[2 * row + 1]);
      along[0] = hn::MulAdd(rise * axis_weight(at, 1, j), axis_weight(at, 2, k), along[0]);
      along[1] = hn::MulAdd(level * slope(at, 1, j), axis_weight(at, 2, k), along[1]);
      along[2] = hn::MulAdd(level * axis_weight(at, 1, j), slope(at, 2, k), along[2]);
    }
    store_vectors(at, along, gradient);
  }

  HWY_INLINE void store_vectors(int at, const V (&components)[3], float* field) const {
    float* to = field + 3 * (first_ + at);
    if (count_ - at >= kLanes<Floats>) {
      return hn::StoreInterleaved3(components[0], components[1], components[2], d, to);
    }
    float last[3 * kLanes<Floats>];
    hn::StoreInterleaved3(components[0], components[1], components[2], d, last);
    std::memcpy(to, last, 3 * sizeof(float) * (count_ - at));
  }

 private:
  static constexpr Floats d{};

  HWY_INLINE V axis_weight(int at, int axis, int side) const {
    return hn::Load(d, weights_[axis][side] + at);
  }
  HWY_INLINE V slope(int at, int axis, int side) const {
    return hn::Load(d, slopes_[axis][side] + at);
  }

  /// Stores the weights of the cells' two sides, and returns the index of the lower one.
  template <bool kSlopes, Outside kOutside>
  HWY_INLINE V locate_on_axis(int at, int axis, V position, V shift) {
    const V zero = hn::Zero(d);
    const V one = hn::Set(d, 1.0F);
    const auto store = [&](float(&to)[2][kMost], V low, V high) HWY_ATTR {
      hn::Store(low, d, to[0] + at);
      hn::Store(high, d, to[1] + at);
    };
    if (axis > 0 && lookup_.volume[axis] == 1) {
      store(weights_[axis], one, zero);
      if constexpr (kSlopes) store(slopes_[axis], zero, zero);
      return zero;
    }
    const V bounded = bounded_shift(shift);
    const V whole = hn::Floor(bounded);
    const V fraction = bounded - whole;
    const V below = position + whole;
    const V lower =
        hn::Min(hn::Max(below, zero), hn::Set(d, static_cast<float>(lookup_.volume[axis] - 2)));
    const V moved = below - lower;
    if constexpr (kOutside == Outside::border) {
      const V high = hn::Min(hn::Max(moved + fraction, zero), one);
      const V rise = hn::IfThenElseZero(moved == zero, one);
      store(weights_[axis], one - high, high);
      if constexpr (kSlopes) store(slopes_[axis], hn::Neg(rise), rise);
    } else {
      // A cell that has been moved by one still has one of its voxels, on the other side.
      const auto store_moved = [&](float(&to)[2][kMost], V low, V high) HWY_ATTR {
        store(to,
              hn::IfThenElse(moved == zero, low, hn::IfThenElseZero(moved == hn::Neg(one), high)),
              hn::IfThenElse(moved == zero, high, hn::IfThenElseZero(moved == one, low)));
      };
      store_moved(weights_[axis], one - fraction, fraction);
      if constexpr (kSlopes) store_moved(slopes_[axis], hn::Neg(one), one);
    }
    return lower;
  }

  template <bool kSlopes, Outside kOutside>
  HWY_NOINLINE void locate() {
    const hn::RebindToSigned<Floats> integers;
    for (int at = 0; at < count_; at += kLanes<Floats>) {
      V position[3];
      V shift[3];
      coordinates(at, position);
      hn::LoadInterleaved3(d, lookup_.field + 3 * (first_ + at), shift[0], shift[1], shift[2]);
      auto offset = hn::Zero(integers);
      VOXWARP_UNROLLED
      for (int axis = 2; axis >= 0; --axis) {
        const V lower = locate_on_axis<kSlopes, kOutside>(at, axis, position[axis], shift[axis]);
        offset = offset * hn::Set(integers, lookup_.volume[axis]) + hn::ConvertTo(integers, lower);
      }
      hn::Store(offset, integers, offsets_ + at);
    }
  }

  HWY_ALIGN float weights_[3][2][kMost];
  HWY_ALIGN float slopes_[3][2][kMost];
  HWY_ALIGN std::int32_t offsets_[kMost];
  FieldLookup lookup_;
  float inverse_length_;
  Index sample_ = 0;
  Index first_ = 0;
  int count_ = 0;
  int first_i_ = 0;
  int first_j_ = 0;
  int k_ = 0;
};

/// The values of a one-channel volume at the corners of a block of cells. Copying neighbours along
/// i in pairs is several times faster than a gather instruction.
class CornerValues {
 public:
  HWY_INLINE void gather(const Cells& cells, const float* sample) {
    const float* rows[] = {sample, sample + cells.step(2), sample + cells.step(4),
                           sample + cells.step(6)};
    for (int at = 0, count = cells.count(); at < count; ++at) {
      const Index offset = cells.offset(at);
      VOXWARP_UNROLLED
      for (int row = 0; row < 4; ++row)
        std::memcpy(pairs_[row] + 2 * at, rows[row] + offset, 2 * sizeof(float));
    }
  }

  HWY_INLINE void load(int at, V (&values)[8]) const {
    VOXWARP_UNROLLED
    for (int row = 0; row < 4; ++row) {
      hn::LoadInterleaved2(Floats(), pairs_[row] + 2 * at, values[2 * row], values[2 * row + 1]);
    }
  }

 private:
  HWY_ALIGN float pairs_[4][2 * Cells::kMost] = {};
};

}  // namespace voxwarp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
