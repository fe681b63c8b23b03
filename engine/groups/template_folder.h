// A template and its scans' transforms mean something only together, so they are replaced together.
#pragma once

#include "engine/groups/template_journal.h"
#include "engine/prediction/prediction.h"

namespace voxwarp {

/// RegistrationMethod::identity, by which a folder's results are known to be a template's.
constexpr std::string_view kTemplateIdentity = "template";

/// Pairs each image with the template in `folder`, under its name from distinct_names(). `labels`
/// has none, or one for each image, which is empty if that has no label.
PredictionPlan plan_template(const Paths& images, const Paths& labels,
                             const std::filesystem::path& folder);

/// New results are written into a hidden folder, which goes with this.
class TemplateFolder {
 public:
  /// An InputError if the results could not take their place: see ResultFolder. `observers` are
  /// like those that will add files to them. `settings` differs whenever the rounds could.
  TemplateFolder(const PredictionPlan& plan, const std::string& settings,
                 const PredictionObservers& observers);
  TemplateFolder(const TemplateFolder&) = delete;
  TemplateFolder& operator=(const TemplateFolder&) = delete;
  ~TemplateFolder();

  /// Whether the plan resumes, and the folder holds just what it asks for.
  bool is_complete() const { return is_complete_; }
  /// It outlasts a run that is stopped, and holds that run's findings if the plan resumes.
  TemplateJournal journal() const { return TemplateJournal(journal_); }

  /// The plan, with the template and all results in the hidden folder.
  const PredictionPlan& draft() const { return draft_; }

  /// Removes the earlier template and every result that leads from it, and moves the new ones into
  /// place. The template goes first and comes last, so there is none beside another's transforms.
  void commit() const;

 private:
  std::filesystem::path folder_;
  Paths outdated_;
  PredictionPlan draft_;
  std::filesystem::path journal_;
  /// Of the journal's identity and all else that the results depend on.
  std::string digest_;
  bool is_complete_ = false;
};

}  // namespace voxwarp
