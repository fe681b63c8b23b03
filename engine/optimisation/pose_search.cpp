// The edges of the smaller scan are laid on the larger one in every pose: first a few edges of a
// coarse thumbnail, and then, for the poses that survive, more edges of a finer one.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/cpu/threads.h"
#include "core/error.h"
#include "core/random.h"
#include "engine/optimisation/edge_map.h"
#include "engine/optimisation/stages.h"

namespace voxwarp {
namespace {

using Edges = std::span<const EdgeMap::Edge>;
constexpr double kPi = std::numbers::pi;

/// An edge at p goes to turn * p + middle, with p measured from the smaller scan's own middle.
struct Pose {
  Matrix3 turn;
  Vec3 middle;
  /// What a pose is worth more for being the start's, or near it.
  float trust = 1;
  float score = 0;

  float merit() const { return trust * score; }
};

/// Turns that leave no other further than about 20 degrees away: the super-Fibonacci spiral of
/// Alexa (2022). In a plane, steps of 7.5 degrees.
std::vector<Matrix3> all_turns(const std::optional<Vec3>& normal) {
  const int count = normal ? 48 : 900;
  std::vector<Matrix3> turns;
  for (int n = 0; n < count; ++n) {
    constexpr double kPsi = 1.533751168755204;
    const double along = n + 0.5;
    const double inner = std::sqrt(along / count);
    const double outer = std::sqrt(1 - along / count);
    const double first = 2 * kPi * along / std::numbers::sqrt2;
    const double second = 2 * kPi * along / kPsi;
    const Vec3 axis{inner * std::sin(first), inner * std::cos(first), outer * std::sin(second)};
    turns.push_back(normal ? Matrix3::rotation(*normal, 2 * kPi * n / count)
                           : Matrix3::rotation(axis, 2 * std::acos(outer * std::cos(second))));
  }
  return turns;
}

double angle_between(const Matrix3& a, const Matrix3& b) {
  double trace = 0;
  for (int axis = 0; axis < 3; ++axis) trace += dot(a.columns[axis], b.columns[axis]);
  return std::acos(std::clamp((trace - 1) / 2, -1.0, 1.0));
}

/// Both scans at one size of thumbnail.
class Scale {
 public:
  /// `normal` is in the larger scan's world. Edges are measured from `origin`, or else from the
  /// smaller scan's middle.
  Scale(const Level& level, double spacing_mm, const std::optional<Vec3>& normal,
        const std::optional<Vec3>& origin = {})
      : spacing_mm_(spacing_mm),
        smaller_(level.pair.fixed, level.grids.fixed, spacing_mm),
        larger_(level.pair.moving, level.grids.moving, spacing_mm),
        origin_(origin.value_or(smaller_.middle())),
        edges_(smaller_.sample(1500)),
        normal_(normal) {
    double squares = 0;
    for (EdgeMap::Edge& edge : edges_) {
      edge.place = edge.place - origin_;
      squares += dot(edge.place, edge.place) / static_cast<double>(edges_.size());
    }
    radius_mm_ = std::max(std::sqrt(squares), spacing_mm);
  }

  const EdgeMap& smaller() const { return smaller_; }
  const EdgeMap& larger() const { return larger_; }
  Vec3 origin() const { return origin_; }
  bool has_edges() const { return !edges_.empty() && !larger_.body().empty(); }

  EdgeMap::Probe probe(const Matrix3& turn, std::size_t edges) const {
    return {larger_, Edges(edges_).first(std::min(edges, edges_.size())), turn, axes()};
  }

  /// What the smaller scan scores against itself.
  float perfect_score() const {
    return EdgeMap::Probe(smaller_, edges_, {}, axes()).agreement(origin_);
  }

  /// Climbs along each shift and turn, by steps of a voxel and then of half as much.
  void improve(Pose& pose, std::size_t edges) const {
    pose.score = probe(pose.turn, edges).agreement(pose.middle);
    for (const double step_mm : {spacing_mm_, spacing_mm_ / 2}) {
      for (int sweep = 0; sweep < 4 && climb(pose, step_mm, edges); ++sweep) {
      }
    }
  }

  /// Improves them all, and keeps the best that differ from each other.
  void thin_out(std::vector<Pose>& poses, std::size_t edges, std::size_t kept) const {
    cpu::parallel_for(std::ssize(poses), 1, [&](Index begin, Index end) {
      for (Index n = begin; n < end; ++n) improve(poses[n], edges);
    });
    std::ranges::stable_sort(poses, std::greater(), &Pose::merit);
    std::vector<Pose> distinct;
    for (const Pose& pose : poses) {
      const auto is_alike = [&](const Pose& other) {
        return length(pose.middle - other.middle) +
                   radius_mm_ * angle_between(pose.turn, other.turn) <
               1.5 * spacing_mm_;
      };
      if (distinct.size() < kept && std::ranges::none_of(distinct, is_alike))
        distinct.push_back(pose);
    }
    poses = std::move(distinct);
  }

  Vec3 in_plane(const Vec3& shift) const {
    return normal_ ? shift - dot(shift, *normal_) * *normal_ : shift;
  }

 private:
  int axes() const { return normal_ ? 2 : 3; }

  bool climb(Pose& pose, double step_mm, std::size_t edges) const {
    const float before = pose.score;
    const auto attempt = [&](const EdgeMap::Probe& turned, const Matrix3& turn, const Vec3& to) {
      const float score = turned.agreement(to);
      if (score <= pose.score) return false;
      pose = {turn, to, pose.trust, score};
      return true;
    };
    const EdgeMap::Probe as_it_is = probe(pose.turn, edges);
    for (const Vec3& axis : Matrix3{}.columns) {
      for (const double step : {step_mm, -step_mm}) {
        if (attempt(as_it_is, pose.turn, pose.middle + step * in_plane(axis))) break;
      }
    }
    for (int axis = 0; axis < (normal_ ? 1 : 3); ++axis) {
      for (const double step : {step_mm, -step_mm}) {
        const Matrix3 turn =
            Matrix3::rotation(normal_.value_or(Matrix3{}.columns[axis]), step / radius_mm_) *
            pose.turn;
        if (attempt(probe(turn, edges), turn, pose.middle)) break;
      }
    }
    return pose.score > before;
  }

  double spacing_mm_;
  EdgeMap smaller_;
  EdgeMap larger_;
  Vec3 origin_;
  std::vector<EdgeMap::Edge> edges_;
  std::optional<Vec3> normal_;
  double radius_mm_ = 0;
};

/// At its best of `places`. A few edges rule out most of those.
Pose best_placed(const Scale& scale, Pose pose, const std::vector<Vec3>& places) {
  constexpr std::size_t kShortlist = 12;
  std::vector<std::pair<float, const Vec3*>> ranked;
  ranked.reserve(places.size());
  const EdgeMap::Probe few = scale.probe(pose.turn, 48);
  for (const Vec3& place : places) ranked.emplace_back(-few.agreement(place), &place);
  const auto end =
      ranked.begin() + static_cast<std::ptrdiff_t>(std::min(kShortlist, ranked.size()));
  std::partial_sort(ranked.begin(), end, ranked.end());
  const EdgeMap::Probe more = scale.probe(pose.turn, 250);
  pose.score = -HUGE_VALF;
  for (auto one = ranked.begin(); one != end; ++one) {
    const float score = more.agreement(*one->second);
    if (score > pose.score) pose = {pose.turn, *one->second, pose.trust, score};
  }
  return pose;
}

/// Every turn, with the smaller scan's middle anywhere in the larger one's body.
std::vector<Pose> sweep(const Scale& scale, const Pose& start, const std::optional<Vec3>& normal) {
  std::vector<Vec3> everywhere = scale.larger().body();
  for (Vec3& place : everywhere) place = start.middle + scale.in_plane(place - start.middle);
  RandomStream({.purpose = "places"}).shuffle(everywhere);
  everywhere.resize(std::min<std::size_t>(everywhere.size(), 8000));
  // Scans of one size that are turned far are tried only where they cover each other well.
  std::vector<Vec3> central = everywhere;
  const double room = 1 - scale.smaller().body_mm3() / scale.larger().body_mm3();
  std::ranges::stable_sort(
      central, {}, [&](const Vec3& place) { return length(place - scale.larger().middle()); });
  central.resize(static_cast<std::size_t>(
      std::ceil(std::clamp(room, 0.08, 1.0) * static_cast<double>(central.size()))));
  RandomStream({.purpose = "places"}).shuffle(central);
  central.resize(std::min<std::size_t>(central.size(), 1200));

  std::vector<Pose> poses{{start.turn}};
  for (const Matrix3& turn : all_turns(normal)) poses.push_back({turn * start.turn});
  cpu::parallel_for(std::ssize(poses), 1, [&](Index begin, Index end) {
    for (Index n = begin; n < end; ++n) {
      const bool is_upright = angle_between(poses[n].turn, start.turn) < kPi / 6;
      poses[n].trust = is_upright ? 1.15F : 1;
      poses[n] = best_placed(scale, poses[n], is_upright || normal ? everywhere : central);
    }
  });
  std::ranges::stable_sort(poses, std::greater(), &Pose::merit);
  poses.resize(std::min<std::size_t>(poses.size(), 200));
  return poses;
}

/// About 14 voxels across the smaller scan's body, or 28 across a slice.
double coarse_spacing_mm(const Level& level, bool is_flat) {
  const Grid& grid = level.grids.fixed;
  const EdgeMap rough(level.pair.fixed, grid, spacing_for(grid, 30'000));
  const double voxels =
      rough.body_mm3() / volume_mm3(grid) * static_cast<double>(grid.extent.voxels());
  const std::optional<int> thin = thin_axis(grid);
  const double across = is_flat || thin ? std::sqrt(voxels / (thin ? grid.extent[*thin] : 1)) / 28
                                        : std::cbrt(voxels) / 14;
  return spacing_for(grid) * std::max(across, 1.0);
}

}  // namespace

StageResult run_stage(const PoseSearch& stage, StageContext& context) {
  const Transform& start = context.so_far();
  const WorkingPair& scans = context.pair();
  if (!start.as_affine()) throw InputError("a pose search needs a start that is linear");
  const bool has_swapped_grids = scans.prefers_swapping();
  Level level = context.linear_pyramid(has_swapped_grids, {}, stage.sampling).level(0);
  const bool is_swapped =
      !scans.plane_normal() && 1.5 * scans.moving.known_mm3() < scans.fixed.known_mm3();
  if (is_swapped != has_swapped_grids) {
    std::swap(level.pair.fixed, level.pair.moving);
    std::swap(level.grids.fixed, level.grids.moving);
  }
  const WorkingPair pair = is_swapped ? scans.swapped() : scans;
  const Affine given = (is_swapped ? start.inverse() : start).as_affine().value();
  const Matrix3 upright = orthogonal_factor(given.linear);
  std::optional<Vec3> normal = pair.plane_normal();
  if (normal) normal = upright * *normal;

  const double spacing_mm = coarse_spacing_mm(level, normal.has_value());
  const Scale fine(level, std::max(spacing_mm / 2, spacing_for(level.grids.moving)), normal);
  if (!fine.has_edges()) return {"pose search", start, false};
  const auto pose_of = [&](const Affine& map) {
    return Pose{orthogonal_factor(map.linear), map(fine.origin()), 1.2F};
  };
  std::vector<Pose> poses{pose_of(given), pose_of(first_guess(pair, Alignment::header))};
  fine.thin_out(poses, 1500, 2);

  // Only scans of one subject that already lie on each other agree so well.
  if (poses[0].score < 0.7F * fine.perfect_score()) {
    const Scale coarse(level, spacing_mm, normal, fine.origin());
    std::vector<Pose> found;
    if (coarse.has_edges()) found = sweep(coarse, pose_of(given), normal);
    found.push_back(poses[0]);
    coarse.thin_out(found, 300, 40);
    fine.thin_out(found, 500, 6);
    poses.insert(poses.end(), found.begin(), found.end());
    fine.thin_out(poses, 1500, 8);
  }
  const Matrix3 linear = poses[0].turn * upright.transposed() * given.linear;
  const Transform best(Affine{linear, poses[0].middle - linear * fine.origin()});
  return {"pose search", is_swapped ? best.inverse() : best};
}

}  // namespace voxwarp
