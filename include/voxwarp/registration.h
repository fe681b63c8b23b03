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

/// How closely a linear stage looks: `quick` skips the spline and the finer moving grid.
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
  /// At each level, and twice that at the coarsest.
  int steps = 40;
  /// Above zero, a level ends early once ten steps lower the loss by less than this share of it.
  double tolerance = 0;
  /// Also tried at the coarsest level, in place of the transform so far. The best goes on.
  std::vector<Alignment> restarts;
  Motion motion = Motion::affine;
  /// The levels that are used, by how many of the smaller scan's voxels they have. None has more
  /// than 400,000.
  double fewest_voxels = 800;
  double most_voxels = HUGE_VAL;
  /// Keeps the start, and says so, if the scans' local correlation ends up clearly lower. A global
  /// loss can gain by stretching a brain over a whole head.
  bool is_checked = false;
  Sampling sampling = Sampling::precise;
};

/// Optimises a smooth stationary velocity on a grid of half the images' resolution. The
/// regularisers see that velocity. After a network it works in that network's field of view, and a
/// label loss compares the labels that the network predicts, never the pair's own.
struct DeformableStage {
  Losses losses = pairwise_losses();
  /// At the finest level.
  int steps = 20;
  /// As in AffineStage.
  double tolerance = 0;
  /// Each has half the resolution of the next. Zero for as many as leave 1,000 voxels.
  int levels = 0;
  /// Of the finest level. By default the fixed scan's mean, widened beyond 8 million voxels.
  std::optional<double> spacing_mm;
  /// In voxels of the velocity's grid: how far a step moves it, and the Gaussian that smooths it.
  double step_size = 0.3;
  double blur = 1;
  /// At each of the coarser levels, which cost little. Without a value, twice `steps`.
  std::optional<int> coarse_steps = 60;
  /// In the end, of a small displacement at each voxel of the finest level, which is added to the
  /// velocity's flow and kept from folding it.
  int detail_steps = 14;
  /// Also tried at the coarser levels, in place of a linear start that lies near. The best goes on.
  std::vector<Alignment> restarts;
  /// At the coarser levels, also compares the images the other way round, through the inverse.
  bool is_symmetric = true;
  /// Multiplies the image losses, which are means over the overlap, by its share of the grid. A
  /// small overlap would otherwise outweigh the regularisers, and be stretched anywhere.
  bool weighs_overlap = true;
  /// Before each level, gives one scan the contrast of the other, if that makes them more alike. It
  /// is for lncc between scans whose tissues differ in their order of brightness.
  bool matches_contrast = false;
};

struct LoadedNetwork;

/// A trained network: see Model::stages(). It starts from the transform so far, which must be
/// linear. If there is none yet, it lays its grid over each scan as in training.
struct NetworkStage {
  std::shared_ptr<const LoadedNetwork> network;
};

using Stage = std::variant<AffineStage, DeformableStage, PoseSearch, NetworkStage>;

struct StageResult {
  /// "pose search", "rigid", "similarity", "affine", "network" or "deformable".
  std::string name;
  /// Of all the stages up to this one.
  Transform transform;
  /// False if it left the transform as it was.
  bool was_kept = true;
  /// How well it found the scans to match, where higher is better: minus its last loss, or for a
  /// search the share of edges that line up. NaN if it measures nothing.
  double evidence = NAN;
  /// Of a deformable stage, in LPS millimetres. Its flow, with any detail added, comes before the
  /// transform that the stage started from.
  std::optional<Image> velocity;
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

/// What `voxwarp register --loss` does. Use "mind" or "gmi" for different modalities.
Transform register_pair(const Pair& pair, Device& device, std::string_view image_loss = "lncc");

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
