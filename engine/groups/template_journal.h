// What each registration of a template has found, kept in files. A template reads them back even in
// the run that wrote them, so one that resumes ends with the same bits.
#pragma once

#include <filesystem>
#include <functional>

#include "voxwarp/registration.h"

namespace voxwarp {

/// One scan's registration in one round.
struct Finding {
  /// Of a linear round.
  Affine linear;
  Evidence evidence;
  /// Of a deformable round: the displacement before the scan's linear map, and any velocity that
  /// the stage found it by.
  std::optional<Image> bend;
  std::optional<Image> velocity;
};

class TemplateJournal {
 public:
  /// Without a folder nothing is kept, which will do for linear rounds.
  explicit TemplateJournal(std::filesystem::path folder = {}) : folder_(std::move(folder)) {}

  /// The finding of that number, from `find` unless it is there already.
  Finding recall(int number, const std::function<Finding()>& find) const;
  Image bend(int number) const;

 private:
  std::filesystem::path file(int number, std::string_view part) const;

  std::filesystem::path folder_;
};

}  // namespace voxwarp
