#include "engine/optimisation/register_options.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "models/losses/loss.h"

namespace voxwarp {
namespace {

/// lncc gains nothing by comparing the scans both ways round. The others can gain in one direction
/// by squeezing what disagrees, which the other direction undoes.
bool needs_symmetry(const Losses& losses) {
  return !holds_alternative<loss::Lncc>(losses.image.at(0));
}

/// Binds a list of words from `names`, and returns their positions.
std::vector<std::size_t> positions_in(Keys& keys, std::string_view key,
                                      std::vector<std::string> words,
                                      const std::vector<std::string_view>& names) {
  keys.value(key, words);
  std::vector<std::size_t> positions;
  for (const std::string& word : words) {
    positions.push_back(std::ranges::find(names, word) - names.begin());
    if (positions.back() == names.size())
      keys.reject(key, did_you_mean(word, names) + "expected some of " + join_names(names));
  }
  return positions;
}

void describe_stages(Keys& keys, std::vector<StageName>& stages) {
  std::vector<std::string> words;
  words.reserve(stages.size());
  for (const StageName stage : stages) words.emplace_back(kStageNames[static_cast<int>(stage)]);
  stages.clear();
  for (const std::size_t position : positions_in(keys, "stages", words, kStageNames))
    stages.push_back(static_cast<StageName>(position));
  if (stages.empty() || std::ranges::adjacent_find(stages, std::greater_equal()) != stages.end())
    keys.reject("stages", "expected one or more of " + join_names(kStageNames) + ", in that order");
}

void describe_guides(Keys& keys, RegisterOptions& options) {
  std::vector<std::string> words;
  if (options.follows_labels) words.emplace_back("labels");
  if (options.follows_points) words.emplace_back("points");
  for (const std::size_t position : positions_in(keys, "guide", words, {"labels", "points"}))
    (position == 0 ? options.follows_labels : options.follows_points) = true;
}

Losses guided(Losses losses, const RegisterOptions& options) {
  if (options.follows_labels) losses.label = {loss::Dice{.squared = true}};
  if (options.follows_points) losses.landmark = {loss::Ssd{.weight = 0.1}};
  return losses;
}

/// All but the last only prepare the next, and stop at a coarse level. After a search or another
/// stage, the very coarsest would lose more than it could find.
std::vector<Stage> linear_stages(const RegisterOptions& options, bool searches) {
  std::vector<Stage> stages;
  if (options.linear_steps == 0 || options.stages.front() == StageName::deformable) return stages;
  if (searches) stages.emplace_back(PoseSearch{});
  std::vector<StageName> names = options.stages;
  std::erase(names, StageName::deformable);
  // A rigid fit tilts a small subject to fill a large one, and twelve numbers would keep that tilt.
  if (names == std::vector{StageName::rigid, StageName::affine})
    names.insert(names.begin() + 1, StageName::similarity);
  for (const StageName name : names) {
    const bool is_last = name == names.back();
    const bool is_first = name == names.front();
    AffineStage stage{.losses = guided(options.deformable.losses, options),
                      .steps = options.linear_steps,
                      .tolerance = 1e-5,
                      .motion = static_cast<Motion>(name),
                      .fewest_voxels = stages.empty() ? 800.0 : 3000.0,
                      .most_voxels = is_last ? HUGE_VAL : 30'000,
                      .is_checked = !options.follows_labels && !options.follows_points};
    if (stage.is_checked && is_first && searches) stage.restarts = {Alignment::header};
    if (is_first && options.chooses_loss) stage.other_losses = {kOtherLoss};
    stages.emplace_back(std::move(stage));
  }

  return stages;
}

}  // namespace

void describe(Keys& config, RegisterOptions& options) {
  Keys& keys = config.section("register");
  describe_stages(keys, options.stages);
  // `best` starts from the centres, and searches.
  constexpr int kBest = 3;
  int align = options.searches ? kBest : static_cast<int>(options.start);
  keys.one_of("align", align, {"centre", "header", "mass", "best"});
  options.searches = align == kBest;
  if (align != kBest) options.start = static_cast<Alignment>(align);
  keys.between("affine_steps", options.linear_steps, 0, kMostStageSteps);
  describe_intensity(keys, options.intensity);
  describe_guides(keys, options);

  bool slides = false;
  keys.value("sliding", slides);
  // Organs that slide also travel far.
  if (slides) options.deformable.coarse_steps = 80;

  Keys& loss_keys = keys.section("loss");
  if (loss_keys.is_reading() && loss_keys.has("image")) options.chooses_loss = false;
  keys.value("choose_loss", options.chooses_loss);
  describe_pairwise(loss_keys, options.deformable.losses, slides);
  if (keys.is_reading())
    options.deformable.is_symmetric = needs_symmetry(options.deformable.losses);
  describe_stage(keys, options.deformable);
  if (options.deformable.smoothness != 1 && !options.deforms())
    keys.reject("smoothness", "this is for the deformable stage, which is left out");
  if (slides && (loss_keys.has("regularization") || !options.deforms()))
    keys.reject("sliding",
                "sliding sets the regularisers of the deformable stage, so it needs that stage, "
                "and cannot go with register.loss.regularization");
}

Pipeline RegisterOptions::pipeline(bool has_start) const {
  Pipeline all{linear_stages(*this, searches && !has_start), start, intensity};
  if (!deforms()) return all;
  DeformableStage stage = deformable;
  stage.losses = guided(stage.losses, *this);
  if (chooses_loss) stage.other_losses = {kOtherLoss};
  // A linear stage that follows the organs of a breathing patient drags the still ribs along.
  if (searches && !has_start) stage.restarts = {Alignment::header};
  all.stages.emplace_back(stage);
  return all;
}

Transform register_pair(const Pair& pair, Device& device, std::string_view image_loss) {
  RegisterOptions options;
  options.chooses_loss = image_loss.empty();
  if (!options.chooses_loss) options.deformable.losses = pairwise_losses(image_loss);
  options.deformable.is_symmetric = needs_symmetry(options.deformable.losses);
  return options.pipeline().run(pair, device).transform.value();
}

}  // namespace voxwarp
