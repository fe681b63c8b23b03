#include "data/dataset/dataset.h"

#include "data/dataset/split_content.h"

namespace voxwarp {

Dataset open_dataset(DatasetOptions options, const OpeningOptions& opening) {
  options.cache_mb = cache_capacity_mb(options, opening.processes);
  Survey survey = survey_dataset(options, opening.splits, opening.threads);
  throw_if_any(survey.problems);
  return to_dataset(std::move(survey), opening);
}

Dataset to_dataset(Survey survey, const OpeningOptions& opening) {
  Dataset opened{survey.preprocessing};
  for (SplitSurvey& split : survey.splits) {
    std::optional<Split>& slot = opened.splits[static_cast<int>(split.name)];
    slot.emplace(std::make_shared<const SplitContent>(std::move(split), survey, opening));
  }
  return opened;
}

}  // namespace voxwarp
