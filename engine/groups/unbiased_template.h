// The mean shape and the mean intensities of some scans, which favour none of them (Guimond,
// Meunier and Thirion, 2000). Each round registers every scan to the template, averages them there,
// and moves that mean by the inverse of their mean transform.
#pragma once

#include <filesystem>

#include "data/io/atomic_file.h"
#include "engine/optimisation/register_options.h"
#include "engine/prediction/plan.h"
#include "engine/prediction/registration.h"

namespace voxwarp {

constexpr std::string_view kTemplateFile = "template.nii.gz";

/// It holds one scan in memory at a time. The order of the scans changes no bit of it.
class UnbiasedTemplate {
 public:
  using OnProgress = std::function<void(int done, int registrations)>;

  /// With a `network`, that takes the place of the deformable stage. Fields wait in hidden files in
  /// the plan's folder for as long as this lives.
  UnbiasedTemplate(const PredictionPlan& plan, const RegisterOptions& options,
                   const Registrar& network, Device& device, const OnProgress& on_progress);

  /// Where no scan reaches, it has `fill`: by default, as WarpOptions has it.
  Image image(std::optional<float> fill) const;
  /// Of the template, as the fixed scan, with one of the plan's.
  Registration registration_of(const Pair& pair) const;

 private:
  struct Member {
    VolumeSource source;
    Grid grid;
    std::string digest;
    /// Its intensities are divided by this.
    float gain = 1;
    /// From the template's world to its own.
    Affine linear;
    /// What comes before that, once the last round has found it.
    std::filesystem::path bend_file;
  };

  void survey(const PredictionPlan& plan);
  void choose_grid(const Grid& first);
  /// Moves the template's world so that the members' linear maps average to the identity.
  void recentre(StageName freest);
  void linear_round(RegisterOptions options, bool is_first);
  void deformable_round(RegisterOptions options, double coarseness, const Registrar& network);
  Transform transform_of(const Member& member) const;
  void average();
  Pair pair_with(const Member& member);

  Device& device_;
  std::filesystem::path folder_;
  std::function<void()> count_registration_;
  std::vector<Member> members_;
  Image image_;
  /// For each of its values, how many scans reach there.
  std::vector<float> coverage_;
  /// The inverse of the members' mean bend.
  Transform straightening_;
  StagedFiles scratch_;
};

}  // namespace voxwarp
