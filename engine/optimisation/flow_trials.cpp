#include "engine/optimisation/flow_trials.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/ops/arithmetic.h"
#include "core/ops/losses/correlation.h"
#include "core/ops/losses/mutual_information.h"
#include "core/ops/rearrange.h"
#include "engine/optimisation/agreement.h"

namespace voxwarp {
namespace {

/// The stiff trials' stiffness. The choice lies between the soft trial's, usually 1, and its
/// square.
constexpr double kStiff = 16;
/// A trial that agrees by this share more than its rival is believed in full, and one that gains
/// less in proportion. So a trace of noise cannot tip the result from one to the other.
constexpr double kClearGain = 0.1;
/// Over no deformation, only what exceeds this counts.
constexpr double kLeastGain = 0.06;
/// The same for how far a trial leads beyond chance.
constexpr double kClearLead = 0.25;
/// What does not agree is the noise that a regulariser must resist. Below this share of it, the
/// soft trial softens in proportion, down to a quarter.
constexpr double kUsualNoise = 0.35;
/// Hidden blocks cannot confirm bends as small as themselves, and between contrasts the same false
/// bend can suit a block and its surroundings. So the soft trial gets the benefit of the doubt
/// above this squared correlation, and bears the burden of proof below it.
constexpr double kEvenCorrelation = 0.3;

/// From this squared correlation on, a fit takes its full step.
constexpr double kSmoothCorrelation = 0.35;

/// Below this, a level's detail is too near chance to choose by.
constexpr double kClearAgreement = 0.025;

struct Trial {
  Tensor velocity;
  FitSetting setting;
  Agreement agreement;
};

/// The trials that end at one level.
class Round {
 public:
  Round(const DeformableStage& stage, const Footing& footing, int halvings, int coarsest)
      : stage_(stage),
        finest_(std::max(halvings - 1, 0)),
        judged_(stage, footing, finest_),
        judge_(judged_.level.pair.fixed, true) {
    for (int level = coarsest; level >= halvings; --level)
      fits_.emplace_back(stage, footing, level);
    ScanBatch& fixed = fits_.back().level.pair.fixed;
    fixed = judge_.shown_part(fixed);
  }

  /// Nothing is tried from a start that is less significant than `least`.
  FlowChoice choose(double least = -HUGE_VAL) const {
    // Labels or points move the scans whatever the images say, which is not the images' doing.
    const Trial still = is_guided(stage_) ? run({HUGE_VAL}) : judged(fits_.back().at_rest(), {});
    if (still.agreement.significance() < least ||
        (finest_ > 0 && !still.agreement.is_informative()))
      return {};
    Trial stiff = run({kStiff});
    if (fits_.size() > 1) {
      // Coarse levels have few voxels, and can lead a good start astray.
      Trial near = run({kStiff}, fits_.size() - 1);
      if (gain(near, stiff) > kLeastGain) stiff = std::move(near);
    }
    const double correlation = stiff.agreement.total().correlation();
    const double softest = std::clamp((1 - correlation) / kUsualNoise, 0.25, 1.0);
    // Between unlike scans the loss is rugged, and where long steps end would hang on faint noise.
    const double stride = std::clamp(correlation / kSmoothCorrelation, 0.5, 1.0);
    Trial soft = run({softest, {}, stride});
    // It takes a soft field to be misled by the wrong loss.
    if (!stage_.other_losses.empty() && differs_in_contrast(stiff)) {
      for (const ImageLoss& loss : stage_.other_losses) {
        const FitSetting setting{softest, loss, stride};
        Trial other = judged(fits_.back().improved(stiff.velocity, setting), setting);
        // Agreement is akin to lncc, and shares its mistakes. So the information has a vote
        // too, in nats, which is about the share by which it makes each voxel likelier.
        const double lead = other.agreement.lead_over(soft.agreement) + hidden_information(other) -
                            hidden_information(soft);
        if (lead > 0) soft = std::move(other);
      }
    }

    const auto belief = [](double share) { return std::clamp(share, 0.0, 1.0); };
    const double lead =
        soft.agreement.lead_over(stiff.agreement) + 2 * (correlation - kEvenCorrelation);
    const auto belief_in = [&](const Trial& trial) {
      return belief((gain(trial, still) - kLeastGain) / kClearGain);
    };
    const double in_soft = std::min(belief(lead / kClearLead), belief_in(soft));
    const double in_stiff = belief_in(stiff);
    const Trial& tried = in_soft > 0.5 ? soft : stiff;
    const bool deforms = in_soft + in_stiff > 0 && tried.agreement.at_least() > 0;
    const Trial& best = deforms ? tried : still;

    FlowChoice choice{
        .setting = {HUGE_VAL},
        .finest = finest_,
        .evidence = judge_.evidence(judged_.level.pair.moving, field_of(best.velocity)).value(),
        .significance = best.agreement.significance(),
        .significance_at_start = still.agreement.significance(),
        .is_clear = best.agreement.at_least() > kClearAgreement};
    if (is_guided(stage_)) choice.velocity = still.velocity;
    if (!deforms) return choice;
    const auto between = [](const Tensor& from, const Tensor& to, double share) {
      return combine(from, static_cast<float>(1 - share), to, static_cast<float>(share));
    };
    choice.velocity =
        between(between(still.velocity, stiff.velocity, in_stiff), soft.velocity, in_soft);
    choice.setting = {std::pow(kStiff, (1 - in_soft) * (2 - in_stiff)) * std::pow(softest, in_soft),
                      tried.setting.image_loss, stride};
    return choice;
  }

 private:
  Trial run(const FitSetting& setting, std::size_t first_fit = 0) const {
    Tensor velocity;
    for (const LevelFit& fit : std::span(fits_).subspan(first_fit))
      velocity = fit.improved(velocity, setting);
    return judged(velocity, setting);
  }

  Trial judged(const Tensor& velocity, const FitSetting& setting) const {
    return {velocity, setting,
            Judge::collect({judge_.compare(judged_.level.pair.moving, field_of(velocity))})[0]};
  }

  Tensor field_of(const Tensor& velocity) const { return judged_.field_of(flow_of(velocity)); }

  /// Whether the scans' intensities tell far more of each other than a straight line does.
  bool differs_in_contrast(const Trial& trial) const {
    const LevelFit& fit = fits_.back();
    const Prediction prediction{.ddf = fit.field_of(flow_of(trial.velocity))};
    LossInputs inputs(fit.level.pair, prediction, {});
    const Tensor& fixed = inputs.fixed_image();
    const std::vector<float> losses =
        join_samples(mutual_information_loss(fixed, inputs.warped_image(), {}, inputs.mask()),
                     gncc(fixed, inputs.warped_image(), inputs.mask()))
            .to_host();
    // Two Gaussians with the squared correlation r share -log(1 - r) / 2.

    return -losses[0] > 2.5 * -std::log1p(losses[1]) / 2;
  }

  /// The scans' mutual information in the hidden blocks.
  double hidden_information(const Trial& trial) const {
    const PairBatch& pair = judged_.level.pair;
    const Prediction prediction{.ddf = field_of(trial.velocity)};
    LossInputs inputs(pair, prediction, {});
    const Tensor hidden =
        multiply_constants(inputs.mask(), indicator(judge_.shown_part(pair.fixed).mask, 0, 0));
    return -mutual_information_loss(inputs.fixed_image(), inputs.warped_image(), {}, hidden)
                .to_host()[0];
  }
  /// The share by which `one` agrees better than `other`, where they differ. In a still chest, that
  /// is the heart.
  double gain(const Trial& one, const Trial& other) const {
    return one.agreement.gain_over(other.agreement,
                                   judge_.disputed_blocks(one.velocity, other.velocity));
  }

  const DeformableStage& stage_;
  int finest_;
  LevelFit judged_;
  Judge judge_;
  /// From the coarsest on.
  std::vector<LevelFit> fits_;
};

}  // namespace

FlowChoice choose_flow(const DeformableStage& stage, const Footing& footing, int first,
                       int coarsest, const FlowChoice* rival) {
  if (rival != nullptr) {
    return Round(stage, footing, std::min(rival->finest + 1, coarsest), coarsest)
        .choose(0.25 * rival->significance_at_start);
  }
  // The finest detail may be mere noise. Then the next level decides, and is the finest to be used.
  FlowChoice best;
  for (int halvings = std::min(first, coarsest); halvings <= coarsest; ++halvings) {
    FlowChoice choice = Round(stage, footing, halvings, coarsest).choose();
    if (halvings <= first || choice.is_clear || choice.significance > best.significance)
      best = std::move(choice);
    if (best.is_clear) break;
  }
  return best;
}

}  // namespace voxwarp
