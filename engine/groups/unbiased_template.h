// The mean shape and the mean intensities of some scans, which favour none of them (Guimond,
// Meunier and Thirion, 2000). Each round registers every scan to the template, averages them there,
// and moves that mean back by their mean linear map and their mean velocity.
#pragma once

#include <filesystem>

#include "engine/groups/template_journal.h"
#include "engine/optimisation/register_options.h"

namespace voxwarp {

constexpr std::string_view kTemplateFile = "template.nii.gz";
constexpr std::string_view kTemplateLabelFile = "template_label.nii.gz";

/// It holds one scan in memory at a time. The order of the scans changes no bit of it.
class UnbiasedTemplate {
 public:
  using OnProgress = std::function<void(int done, int registrations)>;

  struct Source {
    /// That of the scan which it reads.
    std::string name;
    std::function<Image()> read;
    /// If it has a label map.
    std::function<Image()> read_label;
  };

  /// It starts as one of the scans. The first round averages that one's pose and size away.
  UnbiasedTemplate(const std::vector<Source>& scans, Device& device);

  /// What `voxwarp template` does. With a `network`, that takes the place of the deformable stage.
  /// It goes on from whatever the journal has, which must last as long as this does.
  void build(RegisterOptions options, const std::optional<Model>& network, TemplateJournal journal,
             const OnProgress& on_progress);
  /// After the first, each scan starts from where it was. With `is_affine`, the stages may stretch.
  void linear_round(const Pipeline& pipeline, bool is_affine);

  /// Where no scan reaches, it has `fill`: by default, as WarpOptions has it.
  Image image(std::optional<float> fill) const;
  /// The vote of the scans' labels, which hold no other ids than these.
  Image label(const std::vector<LabelId>& ids) const;
  /// For each of its values, how many scans reach there.
  const std::vector<float>& coverage() const { return coverage_; }
  /// From the template to the scan of that name. Its start is left to the caller. It needs no
  /// device.
  Registration registration_of(const std::string& name) const;

 private:
  struct Member {
    Source source;
    Grid grid;
    std::string digest;

    /// Its intensities are divided by this.
    float gain = 1;
    /// From the template's world to its own.
    Affine linear;
    /// The journal's number for what comes before that, once a round has found it.
    std::optional<int> bend;
    /// From its last registration, or against the mean of the other scans if that says less.
    Evidence evidence;
    bool is_stranger = false;
  };

  void choose_grid(const Grid& first);
  /// Moves the template's world so that the members' linear maps average to the identity.
  void recentre(bool is_affine);
  /// The bends are kept at that spacing.
  void deformable_round(const Pipeline& pipeline, bool starts_from_linear, double spacing_mm);
  Transform transform_of(const Member& member) const;
  /// On the template's grid, with NaN where it is not known.
  Image on_template(const Member& member) const;
  /// Leaves out a scan of something else, unless too few agree to say which that is.
  void average();
  bool is_set_aside(const Member& member) const;
  /// Any scan agrees with a mean that holds it, so each is held against the others.
  void check_against_each_other();
  Registration register_to(const Member& member, const Pipeline& pipeline,
                           bool starts_from_linear) const;
  Finding next_finding(const std::function<Finding()>& find);

  Device& device_;
  TemplateJournal journal_;
  int findings_ = 0;
  std::function<void(int done)> on_finding_ = [](int) {};
  std::vector<Member> members_;
  Image image_;
  std::vector<float> coverage_;
  /// The flow of minus the members' mean velocity.
  Transform straightening_;
};

}  // namespace voxwarp
