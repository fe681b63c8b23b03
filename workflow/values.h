// The values that the program takes as flags, and the Python package as keywords. `flag` names one
// in an InputError.
#pragma once

#include "engine/prediction/plan.h"

namespace voxwarp {

std::size_t position_among(std::string_view flag, std::string_view value,
                           const std::vector<std::string_view>& choices);

/// From "0,1", or "" for the CPU.
std::vector<int> gpus_in(std::string_view list);

/// The value of --from or --to, if it was given.
std::optional<Convention> convention_in(std::string_view flag,
                                        const std::optional<std::string>& value);
/// The one that was asked for, or else the one that the name of the file `out` implies.
Convention convention_for(const std::filesystem::path& out, std::optional<Convention> asked);

Interpolation interpolation_in(const std::string& value);

/// The value of --save. The Jacobians and the error are added to the `usual` volumes, and naming
/// any other replaces them.
SavedVolumes read_saved_volumes(const std::string& list, SavedVolumes usual = {});

/// Warns if --exp_name leads out of --log_dir. Without a name it takes the time, which no run
/// `resumes`.
std::filesystem::path run_folder_in(const std::filesystem::path& log_dir,
                                    const std::string& exp_name, bool resumes = false);

}  // namespace voxwarp
