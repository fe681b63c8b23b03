#include <algorithm>
#include <cmath>

#include "core/ops/linear_change.h"
#include "core/ops/rearrange.h"
#include "core/ops/warp.h"
#include "data/transform/grid_transform.h"
#include "engine/optimisation/descent.h"
#include "engine/optimisation/pyramid_judge.h"
#include "engine/optimisation/stages.h"

namespace voxwarp {
namespace {

using kernels::LinearChange;

/// Below this the scans are unlike, and a loss is rugged. Where BFGS ends would then hang on a
/// trace of noise.
constexpr double kGoodAgreement = 0.08;

/// A linear map, followed by the start if that is not linear itself. It changes about the middle
/// of the fixed grid.
class LinearMap {
 public:
  LinearMap(const Transform& start, const AffineStage& stage, const WorkingPair& pair,
            const Objective& objective)
      : objective_(objective), stage_(stage), map_(start.as_affine().value_or(Affine{})) {
    if (!start.as_affine()) rest_ = start;
    change_.normal = pair.plane_normal().value_or(Vec3{});
  }

  void enter(Level level) {
    level_ = std::move(level);
    const auto& [moving, fixed] = level_.grids;
    const Affine from_middle = Affine::translation(fixed.centre_lps());
    change_.before = from_middle.inverse() * fixed.voxel_to_lps;
    change_.after = (rest_ ? fixed : moving).lps_to_voxel() * map_ * from_middle;
    change_.radius = length(fixed.voxel_to_lps.linear * Vec3::of(fixed.extent)) / std::sqrt(12.0);
    if (rest_) rest_field_ = voxel_field(*rest_, fixed, moving, device());
  }

  /// The first level explores by Adam, and the later ones converge by BFGS if the loss `is_smooth`.
  void descend_on(Level level, bool is_first, bool is_smooth) {
    const bool is_quick = stage_.sampling == Sampling::quick;
    const bool explores = is_first || is_quick || !is_smooth;
    // Stretches count for less at first, so that rigid motion explains what it can.
    const double stretch = explores ? 0.3 : 1;
    change_.scaling = stage_.motion == Motion::rigid ? 0 : stretch;
    change_.distortion = stage_.motion == Motion::affine ? stretch : 0;
    enter(std::move(level));
    const Grid& fixed = level_.grids.fixed;
    const double voxel_mm = spacing_for(fixed);
    const auto loss = [&](const Tensor& varied) { return loss_of(level_.pair, varied); };
    const Tensor found =
        explores
            ? descend(level_,
                      {kParameters, 0.3 * voxel_mm, (is_first ? 2 : 1) * stage_.steps,
                       stage_.tolerance, is_quick},
                      loss)
            : converge(level_, {kParameters, 0.3 * voxel_mm, stage_.steps, 0.01 * voxel_mm}, loss);
    const std::vector<float> parameters = found.to_host();
    const Affine from_middle = Affine::translation(fixed.centre_lps());
    map_ = map_ * from_middle * change_.change(parameters.data()) * from_middle.inverse();

    enter(level_);
  }

  /// Over the whole fixed image, so that no map can win by leaving little overlap.
  float loss_everywhere() const {
    PairBatch pair = level_.pair;
    pair.moving.mask = pair.fixed.mask = {};
    return loss_of(pair, Tensor::zeros(device(), kParameters)).to_host()[0];
  }

  Transform transform() const { return rest_ ? Transform(map_).then(*rest_) : Transform(map_); }

 private:
  static constexpr Shape kParameters = Shape::vector(LinearChange::kParameters);

  Device& device() const { return level_.pair.fixed.image.device(); }

  Tensor field_at(const Tensor& parameters) const {
    const Tensor field =
        affine_field(linear_change(parameters, change_), level_.grids.fixed.extent);
    return rest_ ? compose(field, rest_field_) : field;
  }

  Tensor loss_of(const PairBatch& pair, const Tensor& parameters) const {
    return objective_.sum({"image", "label", "landmark"}, pair, field_at(parameters));
  }

  const Objective& objective_;
  const AffineStage& stage_;
  Affine map_;
  std::optional<Transform> rest_;
  Tensor rest_field_;
  Level level_;
  LinearChange change_;
};

/// The fits of one stage, from any start and with any image loss.
class LinearFits {
 public:
  LinearFits(const AffineStage& stage, const WorkingPair& pair, const ImagePyramid& pyramid,
             bool is_smooth)
      : stage_(stage), pair_(pair), pyramid_(pyramid), is_smooth_(is_smooth) {}

  /// From the best of `starts` at the coarsest level.
  Transform run(const std::vector<Transform>& starts,
                const std::optional<ImageLoss>& image_loss) const {
    Losses losses = stage_.losses;
    if (image_loss) losses.image = {*image_loss};
    const Objective objective(losses, pyramid_.setup());
    int halvings = pyramid_.halvings_for(stage_.fewest_voxels);
    std::optional<LinearMap> best;
    for (const Transform& start : starts) {
      LinearMap map(start, stage_, pair_, objective);
      map.descend_on(pyramid_.level(halvings), true, is_smooth_);
      if (!best || map.loss_everywhere() < best->loss_everywhere()) best.emplace(map);
    }
    while (--halvings >= 0 && pyramid_.known_voxels(halvings) <= stage_.most_voxels)
      best.value().descend_on(pyramid_.level(halvings), false, is_smooth_);
    return best.value().transform();
  }

  void take_as_rugged() { is_smooth_ = false; }

 private:
  const AffineStage& stage_;
  const WorkingPair& pair_;
  const ImagePyramid& pyramid_;
  bool is_smooth_;
};

/// The best of a stage's linear maps so far.
class Contest {
 public:
  /// A fit stays unless its start is clearly better, but one that went far must itself be.
  Contest(const PyramidJudge& judge, const Transform& start, const Transform& fit) : judge_(judge) {
    const std::vector<double> both = judge.significances({start, fit});
    keeps_start_ = judge.are_apart(start, fit, 3) ? !clearly_beats(both[1], both[0])
                                                  : clearly_beats(both[0], both[1]);
    winner_ = keeps_start_ ? start : fit;
    significance_ = both[keeps_start_ ? 0 : 1];
  }

  bool is_won_by(const Transform& other) {
    const double significance = judge_.significances({other})[0];

    if (!clearly_beats(significance, significance_)) return false;
    winner_ = other;
    significance_ = significance;
    keeps_start_ = false;
    evidence_.reset();
    return true;
  }

  const Transform& winner() const { return winner_; }
  bool keeps_start() const { return keeps_start_; }
  const Evidence& evidence() {
    if (!evidence_) evidence_ = judge_.evidence(winner_);
    return *evidence_;
  }
  bool differs_from(const Transform& other) const { return judge_.are_apart(winner_, other, 1); }
  /// Whether no other loss is worth its time.
  bool is_settled() {
    return evidence().agreement > kGoodAgreement && evidence().confirmed_share > 0.5;
  }

 private:
  /// By more than a tenth, and more than noise.
  static bool clearly_beats(double a, double b) { return a > b + 0.1 * std::abs(b) + 1; }

  const PyramidJudge& judge_;
  Transform winner_;
  double significance_ = 0;
  bool keeps_start_ = false;
  std::optional<Evidence> evidence_;
};

}  // namespace

StageResult run_stage(const AffineStage& stage, StageContext& context) {
  const std::string name =
      std::array{"rigid", "similarity", "affine"}.at(static_cast<int>(stage.motion));
  const Transform& start = context.so_far();
  if (stage.steps == 0) return {name, start, false};
  if (stage.is_checked) context.leave_out_missing_tissue(Missing::whole_outline);
  const bool is_swapped = context.pair().prefers_swapping() && start.as_affine();
  const WorkingPair pair = is_swapped ? context.pair().swapped() : context.pair();
  const auto turned = [&](const Transform& own) { return is_swapped ? own.inverse() : own; };
  const ImagePyramid& pyramid = context.linear_pyramid(is_swapped, stage.losses, stage.sampling);
  const std::vector<StageResult>& earlier = context.found.stages;
  const double agreement = earlier.empty() ? NAN : earlier.back().evidence.agreement;
  // A stage that only prepares the next has coarse levels alone, on which Adam costs little.
  const bool is_rugged =
      std::isnan(agreement) ? std::isfinite(stage.most_voxels) : agreement < kGoodAgreement;
  LinearFits fits(stage, pair, pyramid, !is_rugged);
  std::vector<Transform> starts{turned(start)};
  for (const Alignment restart : stage.restarts) starts.emplace_back(first_guess(pair, restart));
  const std::optional<ImageLoss> usual = context.chosen_loss;
  StageResult result{name, start};
  if (stage.is_checked) {
    const PyramidJudge judge(pyramid, 2, spacing_for(pair.fixed.grid()));
    const auto first_fit = [&] { return Contest(judge, starts[0], fits.run({starts[0]}, usual)); };
    Contest contest = [&] {
      Contest first = first_fit();
      if (is_rugged || first.evidence().agreement >= kGoodAgreement) return first;
      fits.take_as_rugged();
      return first_fit();
    }();
    for (std::size_t n = 0; n < starts.size(); ++n) {
      // Any loss can lead away from a start that was right.
      if (n > 0) contest.is_won_by(starts[n]);
      if (n > 0 && contest.differs_from(starts[n])) contest.is_won_by(fits.run({starts[n]}, usual));
      if (contest.is_settled()) continue;
      for (const ImageLoss& other : stage.other_losses) {
        if (contest.is_won_by(fits.run({starts[n]}, other))) context.chosen_loss = other;
      }
    }
    result = {name, contest.keeps_start() ? start : turned(contest.winner()),
              !contest.keeps_start(), contest.evidence()};
  } else {
    result.transform = turned(fits.run(starts, usual));
  }
  if (!stage.losses.image.empty())
    result.image_loss = name_of(context.chosen_loss.value_or(stage.losses.image[0]));
  return result;
}

}  // namespace voxwarp
