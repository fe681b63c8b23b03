// A template and its scans' transforms mean something only together, so they are replaced together.
#pragma once

#include "engine/prediction/prediction.h"

namespace voxwarp {

/// RegistrationMethod::identity, by which a folder's results are known to be a template's.
constexpr std::string_view kTemplateIdentity = "template";

/// Pairs each image with the template in `folder`, under the name of its file, and of as many of
/// the folders above it as tell it from the others.
PredictionPlan plan_template(const Paths& images, const std::filesystem::path& folder);

/// New results are written into a hidden folder, which goes with this.
class TemplateFolder {
 public:
  /// An InputError if the results could not take their place: see ResultFolder. `observers` are
  /// like those that will add files to them.
  TemplateFolder(const PredictionPlan& plan, const PredictionObservers& observers);
  TemplateFolder(const TemplateFolder&) = delete;
  TemplateFolder& operator=(const TemplateFolder&) = delete;
  ~TemplateFolder();

  /// The plan, with the template and all results in the hidden folder.
  const PredictionPlan& draft() const { return draft_; }

  /// Removes the earlier template and every result that leads from it, and moves the new ones into
  /// place. The template goes first and comes last, so there is none beside another's transforms.
  void commit() const;

 private:
  std::filesystem::path folder_;
  Paths outdated_;
  PredictionPlan draft_;
};

}  // namespace voxwarp
