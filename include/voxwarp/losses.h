// What training and optimisation minimise. Each struct's `name` and members are those of a config,
// which docs/config.md explains. A loss whose weight is zero is left out.
#pragma once

#include <string_view>
#include <variant>
#include <vector>

namespace voxwarp {
namespace loss {

enum class Window { rectangular, triangular, gaussian };
enum class Blur { gaussian, cauchy };

/// The squared correlation in a window around each voxel.
struct Lncc {
  static constexpr std::string_view name = "lncc";
  int kernel_size = 9;
  Window kernel_type = Window::rectangular;
  /// Added to the numerator and the denominator. With the first above zero, as in DeepReg, a blank
  /// window scores as a match.
  double smooth_nr = 0;
  double smooth_dr = 1e-5;
  double weight = 1;
};

/// The squared correlation over the whole image.
struct Gncc {
  static constexpr std::string_view name = "gncc";
  /// As in Lncc. The denominator has 1e-5 added.
  double smooth_nr = 0;
  double weight = 1;
};

/// Mutual information.
struct Gmi {
  static constexpr std::string_view name = "gmi";
  int num_bins = 23;
  double sigma_ratio = 0.5;
  double weight = 1;
};

/// The mean squared difference.
struct Ssd {
  static constexpr std::string_view name = "ssd";
  double weight = 1;
};

/// The difference between the descriptors of Heinrich et al. (2012).
struct Mind {
  static constexpr std::string_view name = "mind";
  int radius = 1;
  int dilation = 2;
  double weight = 1;
};

template <bool kIsDice>
struct Overlap {
  static constexpr std::string_view name = kIsDice ? "dice" : "jaccard";
  double background_weight = 0;
  double smooth_nr = 1e-5;
  double smooth_dr = 1e-5;
  /// A label loss is averaged over blurs of these widths, in voxels.
  std::vector<double> scales = {0};
  Blur kernel = Blur::gaussian;
  bool binary = false;
  double weight = 1;
  /// Sums the squares of the masks in the denominator, which keeps volumes true.
  bool squared = false;
};

using Dice = Overlap<true>;
using Jaccard = Overlap<false>;

struct CrossEntropy {
  static constexpr std::string_view name = "cross-entropy";
  double background_weight = 0;
  double smooth = 1e-5;
  std::vector<double> scales = {0};
  Blur kernel = Blur::gaussian;
  bool binary = false;
  double weight = 1;
};

struct LabelSsd {
  static constexpr std::string_view name = "ssd";
  std::vector<double> scales = {0};
  Blur kernel = Blur::gaussian;
  double weight = 1;
};

struct Bending {
  static constexpr std::string_view name = "bending";
  double weight = 1;
};

/// Central differences, where Diffusion has forward ones.
struct Gradient {
  static constexpr std::string_view name = "gradient";
  bool l1 = false;
  double weight = 1;
};

struct Diffusion {
  static constexpr std::string_view name = "diffusion";
  double weight = 1;
};

/// The square of the divergence, which resists changes of volume and no shear.
struct Divergence {
  static constexpr std::string_view name = "divergence";
  double weight = 1;
};

/// Diffusion for slopes below `knee`, and only in proportion to those above. A sharp step then
/// costs no more than a gradual one, so organs can slide along each other.
struct TotalVariation {
  static constexpr std::string_view name = "total_variation";
  double knee = 0.1;
  double weight = 1;
};

/// The mean of max(0, margin - Jacobian determinant).
struct Fold {
  static constexpr std::string_view name = "fold";
  double margin = 0.1;
  double weight = 1;
};

/// Dice and cross-entropy at a sample of the voxels, so that its cost is bounded.
struct SegmentationSampled {
  static constexpr std::string_view name = "sampled";
  double weight = 1;
};

struct SegmentationDice {
  static constexpr std::string_view name = "dice";
  double weight = 1;
};

}  // namespace loss

using ImageLoss = std::variant<loss::Lncc, loss::Gncc, loss::Gmi, loss::Ssd, loss::Mind>;
using LabelLoss = std::variant<loss::Dice, loss::Jaccard, loss::CrossEntropy, loss::LabelSsd>;
using Regularization = std::variant<loss::Bending, loss::Gradient, loss::Diffusion, loss::Fold,
                                    loss::Divergence, loss::TotalVariation>;
/// Of each scan by itself, from a network's features.
using SegmentationLoss = std::variant<loss::SegmentationDice, loss::SegmentationSampled>;
/// Of the points' positions, in voxels.
using LandmarkLoss = std::variant<loss::Ssd>;

struct Losses {
  std::vector<ImageLoss> image;
  std::vector<LabelLoss> label;
  std::vector<Regularization> regularization;
  std::vector<SegmentationLoss> segmentation;
  std::vector<LandmarkLoss> landmark;
};

/// What suits the optimisation of one pair: that image loss, and diffusion and divergence with
/// weights to match. An unknown name is an InputError.
Losses pairwise_losses(std::string_view image_loss = "lncc");

}  // namespace voxwarp
