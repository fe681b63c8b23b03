#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "data/dataset/dataset.h"
#include "data/dataset/survey.h"

namespace voxwarp {

struct SplitContent {
  /// Every scan of `split` must have been read.
  SplitContent(SplitSurvey split, const Survey& whole, const OpeningOptions& opening)
      : survey(std::move(split)),
        preprocessing(whole.preprocessing),
        augmentation(opening.augmentation),
        find_affine(opening.find_affine),
        cache(whole.cache) {}

  SplitSurvey survey;
  Preprocessing preprocessing;
  Augmentation augmentation;
  AffineFinder find_affine;
  std::shared_ptr<ScanCache> cache;

  /// What find_affine has returned, by moving and fixed scan.
  mutable std::map<std::pair<int, int>, Affine> affines;
  mutable std::mutex affines_mutex;
};

}  // namespace voxwarp
