// Finding a pair's transform, by optimisation or with a trained network, and scoring it.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "voxwarp/losses.h"
#include "voxwarp/transform.h"

namespace voxwarp {

/// A first guess. It is a translation, and for two slices also the turn that makes them parallel.
Transform align(const Pair& pair, Alignment alignment);

/// How closely a linear stage looks. `quick` skips the spline and the finer moving grid, and takes
/// longer strides. It places scans for a network, so its results stay the same between releases.
enum class Sampling { quick, precise };

/// Tries every turn and shift on thumbnails, by how well their edges line up, whatever the
/// contrast. The transform so far must be linear, and its pose stays unless another is clearly
/// better.
struct PoseSearch {
  Sampling sampling = Sampling::precise;
};

/// What a linear stage may add to its start: turns and shifts, also one scale, or any linear map.
enum class Motion { rigid, similarity, affine };

/// Optimises up to twelve numbers, from a coarse resolution to a finer one.
struct AffineStage {
  /// The regularisers play no part.
  Losses losses = pairwise_losses();
  /// The most at each level, and twice that at the coarsest. With `precise` sampling, the later
  /// levels run BFGS until a step is under a hundredth of a voxel, unless the scans are found to be
  /// unlike.
  int steps = 40;
  /// Above zero, any other level ends early once ten steps lower the loss by less than this share.
  double tolerance = 0;
  /// Also tried in place of the transform so far: at the coarsest level, or at all with
  /// `is_checked`. The best goes on.
  std::vector<Alignment> restarts;
  Motion motion = Motion::affine;
  /// The levels that are used, by how many of the smaller scan's voxels they have. None has more
  /// than 400,000.
  double fewest_voxels = 800;
  double most_voxels = HUGE_VAL;
  /// Keeps the start if the scans' fine detail ends up agreeing clearly less. A loss can gain by
  /// stretching a brain over a whole head, or by sliding off most of it.
  bool is_checked = false;
  Sampling sampling = Sampling::precise;
  /// With `is_checked`, each is also tried in place of the image losses. One that wins clearly
  /// serves the later linear stages too.
  std::vector<ImageLoss> other_losses;
};

/// Optimises a smooth stationary velocity on a grid of half the images' resolution. The
/// regularisers see that velocity. After a network it works in that network's field of view, and a
/// label loss compares the labels that the network predicts, never the pair's own.
struct DeformableStage {
  Losses losses = pairwise_losses();
  /// At the finest level. With `is_adaptive`, unlike scans get up to twice as many, each shorter.
  int steps = 12;
  /// As in AffineStage.
  double tolerance = 0;
  /// Each has half the resolution of the next. Zero for as many as leave 1,000 voxels.
  int levels = 0;
  /// Of the finest level. By default the coarser scan's mean, widened beyond 8 million voxels.
  std::optional<double> spacing_mm;
  /// In voxels of the velocity's grid: how far a step moves it, and the Gaussian that smooths it.
  double step_size = 0.3;
  double blur = 1;
  /// At each of the coarser levels, which cost little. Without a value, twice `steps`.
  std::optional<int> coarse_steps = 40;
  /// In the end, of a small displacement at each voxel of the finest level, which is added to the
  /// velocity's flow.
  int detail_steps = 12;
  /// Also tried at the coarser levels, in place of a linear start that lies near. The best goes on.
  std::vector<Alignment> restarts;
  /// At the coarser levels, also compares the images the other way round, through the inverse.
  bool is_symmetric = false;
  /// Multiplies the image losses, which are means over the overlap, by its share of the grid. A
  /// small overlap would otherwise outweigh the regularisers, and be stretched anywhere.
  bool weighs_overlap = true;
  /// Before each level, gives one scan the contrast of the other, if that makes them more alike. It
  /// is for lncc between scans whose tissues differ in their order of brightness.
  bool matches_contrast = false;
  /// Tries the fit with a quarter of the fixed scan hidden. How that part then agrees chooses the
  /// start, the finest level, whether to deform at all, and a stiffness from 1/4 to 256 that
  /// divides the image losses.
  bool is_adaptive = true;
  /// Multiplies the regularisers, after that choice.
  double smoothness = 1;
  /// With `is_adaptive`, each is tried in place of the image losses if the scans' contrasts differ.
  std::vector<ImageLoss> other_losses;
  /// With `is_adaptive`, scans that agree closely are deformed even if the hidden part shows no
  /// gain. An atrophy of a few percent moves tissue by a tenth of a voxel, which that test cannot
  /// see.
  bool seeks_small_changes = false;
};

struct LoadedNetwork;

/// A trained network: see Model::stages(). It starts from the transform so far, which must be
/// linear. If there is none yet, it lays its grid over each scan as in training.
struct NetworkStage {
  std::shared_ptr<const LoadedNetwork> network;
  /// If the pair is too unlike those that it was trained on, or validation found optimisation to do
  /// better, then the stages of `voxwarp register` take the place of this one and all that follow.
  bool gives_way = false;
};

using Stage = std::variant<AffineStage, DeformableStage, PoseSearch, NetworkStage>;

/// How well two scans' fine detail agrees, beyond what it does with one of them three voxels off.
struct Evidence {
  /// From 0, which is chance, to 1.
  double agreement = NAN;
  /// Of the tissue, the share in regions that agree, and would agree less if moved in any
  /// direction.
  double confirmed_share = NAN;
};

struct StageResult {
  /// "pose search", "rigid", "similarity", "affine", "network" or "deformable".
  std::string name;
  /// Of all the stages up to this one.
  Transform transform;
  /// False if it left the transform as it was, but for any folds.
  bool was_kept = true;
  /// Of `transform`, if the stage measures it. A deformable stage does so where it did not look.
  Evidence evidence;
  /// Of a deformable stage, in LPS millimetres. Its flow, with any detail added, comes before the
  /// transform that the stage started from.
  std::optional<Image> velocity;
  /// The image loss that it used, if any.
  std::string image_loss;
  /// Of a deformable stage: what the regularisers were multiplied by against the image losses, and
  /// the spacing of its finest level.
  double stiffness = NAN;
  double spacing_mm = NAN;
};

/// Runs each stage in turn, from `start` or else from the scans' centres. Only voxels that both
/// scans and their masks cover count, and labels and points count only if a stage has a loss for
/// them. Two scans of up to three slices move within their plane. The same input gives the same
/// bits.
std::vector<StageResult> run_stages(const Pair& pair, const std::vector<Stage>& stages,
                                    Device& device, const std::optional<Transform>& start = {});

/// The transform that they end with.
Transform optimise(const Pair& pair, const Transform& start, const std::vector<Stage>& stages,
                   Device& device);

/// What `voxwarp register` does, with `--loss` if one is named.
Transform register_pair(const Pair& pair, Device& device, std::string_view image_loss = {});

/// A trained network on a device, which must outlive it and its copies.
class Model {
 public:
  /// A checkpoint, or a run's folder, which stands for its best one.
  static Model load(const std::filesystem::path& checkpoint, Device& device);
  explicit Model(NetworkStage network) : network_(std::move(network)) {}

  /// What predict() runs: any alignment that it was trained with, the network, and any refinement.
  std::vector<Stage> stages() const;
  const NetworkStage& network() const { return network_; }
  /// Preprocesses the pair as in training. Its labels and points play no part.
  Transform predict(const Pair& pair) const;

 private:
  NetworkStage network_;
};

/// Values by the names of their columns in metrics.csv. One that cannot be computed is absent.
using Metrics = std::map<std::string, double, std::less<>>;

struct Scores {
  Metrics pair;
  /// By the id in a label map, or the position of a mask in its stack.
  std::map<LabelId, Metrics> labels;

  /// The pair's value, or the mean over the labels that have one; NaN if there is none.
  double operator[](std::string_view name) const;
  /// Each reason not to trust the result, such as "folded".
  std::vector<std::string> doubts() const;
  /// Whether the scans were not found to correspond at all. That is among the doubts too.
  bool has_failed() const;
};

struct ScoreOptions {
  /// Adds the metrics "before", such as dice_before.
  std::optional<Transform> start;
  /// Without one, the CPU.
  Device* device = nullptr;
};

/// Measures all that the pair allows, on the fixed scan's grid, as write_transform() would save the
/// transform there.
Scores score(const Pair& pair, const Transform& transform, const ScoreOptions& options = {});

}  // namespace voxwarp
