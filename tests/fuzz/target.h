// What each <name>_target.cpp defines for harness.cpp.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/error.h"

namespace voxwarp::fuzz {

/// Sound inputs to start from. `folder` is scratch space.
std::vector<std::string> seeds(const std::filesystem::path& folder);

/// Parses `file`, whose name ends in .nii. Anything thrown but an InputError is a finding.
void parse(const std::filesystem::path& file);

/// For a target with several parsers, so that one's refusal does not keep the next from running.
template <class Action>
void accept_refusal(const Action& action) {
  try {
    action();
  } catch (const InputError&) {
    return;
  }
}

}  // namespace voxwarp::fuzz
