#include "data/transform/unfold.h"

#include <algorithm>
#include <vector>

#include "core/ops/measures_kernel.h"
#include "data/statistics.h"
#include "data/transform/grid_transform.h"

namespace voxwarp {
namespace {

using Voxels = std::vector<Extent>;

/// A fold of a few voxels takes about fifteen, and one of n voxels about n squared.
constexpr int kMostRounds = 1000;
/// Of the Laplacian, in each round. Under a twelfth, no pattern changes its sign.
constexpr double kRelaxation = 0.06;

template <class Visit>
void for_each_neighbour(Extent at, Extent extent, const Visit& visit) {
  for (int axis = 0; axis < 3; ++axis) {
    for (const int side : {-1, 1}) {
      Extent other = at;
      other[axis] += side;
      if (other[axis] >= 0 && other[axis] < extent[axis]) visit(other);
    }
  }
}

/// Folds are rare, so after one look at the whole field it works on lists of voxels.
class Unfolder {
 public:
  explicit Unfolder(Image& lps_mm)
      : field_(lps_mm),
        extent_(lps_mm.extent()),
        determinants_(kernels::Determinants::of(lps_mm.values.data(), extent_,
                                                lps_mm.grid.voxel_to_lps.linear)),
        is_listed_(extent_.voxels()) {
    std::vector<float> sample;
    for (Index n = 0; n < extent_.voxels(); n += extent_.voxels() / 5000 | 1) {
      const Site at = Site::of({1, extent_, 1}, n);
      sample.push_back(static_cast<float>(determinants_.central({at.i, at.j, at.k})));
    }
    least_ = bracket_percentile(sample, 50).below / 30;
  }

  bool run() {
    Voxels folded = least_ > 0 ? all_folded() : Voxels{};
    if (folded.empty()) return false;
    for (int round = 0; round < kMostRounds && !folded.empty(); ++round) {
      const Voxels moved = with_neighbours(folded);
      relax(moved);
      folded = with_neighbours(moved);
      std::erase_if(folded, [&](Extent at) { return !folds(at); });
    }
    return true;
  }

 private:
  Index offset(Extent at) const { return extent_.offset(at.i, at.j, at.k); }
  bool folds(Extent at) const { return determinants_.least_on_any_side(at) < least_; }

  Voxels all_folded() const {
    std::vector<Voxels> rows(Index{extent_.j} * extent_.k);
    for_each_row(extent_, [&](int j, int k) {
      for (int i = 0; i < extent_.i; ++i) {
        if (folds({i, j, k})) rows[Index{k} * extent_.j + j].push_back({i, j, k});
      }
    });
    Voxels all;
    for (const Voxels& row : rows) all.insert(all.end(), row.begin(), row.end());
    return all;
  }

  Voxels with_neighbours(const Voxels& voxels) {
    Voxels all;
    const auto add = [&](Extent at) {
      if (!is_listed_[offset(at)]) all.push_back(at);
      is_listed_[offset(at)] = true;
    };
    for (const Extent at : voxels) {
      add(at);
      for_each_neighbour(at, extent_, add);
    }
    for (const Extent at : all) is_listed_[offset(at)] = false;
    return all;
  }

  /// Each moves towards where its neighbours were, so their order does not matter.
  void relax(const Voxels& voxels) {
    const auto vector = [&](Extent at) {
      return kernels::vector_at(field_.values.data(), offset(at));
    };
    std::vector<Vec3> pulls(voxels.size());
    for (std::size_t n = 0; n < voxels.size(); ++n) {
      for_each_neighbour(voxels[n], extent_, [&](Extent other) {
        pulls[n] = pulls[n] + (vector(other) - vector(voxels[n]));
      });
    }
    for (std::size_t n = 0; n < voxels.size(); ++n) {
      for (int c = 0; c < 3; ++c)
        field_.values[3 * offset(voxels[n]) + c] += static_cast<float>(kRelaxation * pulls[n][c]);
    }
  }

  Image& field_;
  Extent extent_;
  kernels::Determinants determinants_;
  std::vector<bool> is_listed_;
  double least_ = 0;
};

}  // namespace

bool unfold(Image& lps_mm) { return Unfolder(lps_mm).run(); }

}  // namespace voxwarp
