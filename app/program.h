#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "app/flags.h"
#include "workflow/host.h"

namespace voxwarp {

/// Runs the command that `arguments` name, and returns the exit status. The first argument is the
/// program's path; if its file name is that of a command, as with the link `train`, it is the
/// command. Every exception ends here, as a message on standard error.
int run_program(std::vector<std::string> arguments, std::string_view version);

// The program's commands. Each is one file in this folder and one row in app/program.cpp.

constexpr int kExitDone = 0;
constexpr int kExitFailed = 1;
constexpr int kExitBadInput = 2;
/// All is written, but the scans of a pair were not found to correspond.
constexpr int kExitNoMatch = 3;
constexpr int exit_stopped_by(int signal) { return 128 + signal; }

struct Command {
  std::string_view name;
  std::string_view summary;
  /// Declares its flags, parses them and does the work. It returns the exit status, or throws
  /// InputError (status 2) or RunError (status 1).
  int (*run)(Flags& flags);
};

const std::vector<Command>& commands();

int run_predict(Flags& flags);
int run_register(Flags& flags);
int run_score(Flags& flags);
int run_compare(Flags& flags);
int run_warp(Flags& flags);
int run_transform(Flags& flags);
int run_template(Flags& flags);
int run_segment(Flags& flags);
int run_export(Flags& flags);
int run_vis(Flags& flags);
int run_train(Flags& flags);
int run_bench(Flags& flags);
int run_init(Flags& flags);
int run_check(Flags& flags);
int run_devices(Flags& flags);

}  // namespace voxwarp
