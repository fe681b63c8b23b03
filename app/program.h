#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace voxwarp {

/// Runs the command that `arguments` name, and returns the exit status. The first argument is the
/// program's path; if its file name is that of a command, as with the link `train`, it is the
/// command. Every exception ends here, as a message on standard error.
int run_program(std::vector<std::string> arguments, std::string_view version);

/// What run_program() was given.
const std::string& program_version();

}  // namespace voxwarp
