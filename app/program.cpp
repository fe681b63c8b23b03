#include "app/program.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <new>

#include "app/launch.h"
#include "core/error.h"
#include "core/text.h"
#include "data/io/volume_file.h"
#include "workflow/console/console.h"

namespace voxwarp {
namespace {

const Command* find_command(std::string_view name) {
  const auto found = std::ranges::find(commands(), name, &Command::name);
  return found == commands().end() ? nullptr : &*found;
}

void print_overview() {
  fmt::print(
      "Registers 3D medical images, by optimisation or with networks that it trains.\n\n"
      "Usage: voxwarp COMMAND [FLAGS]\n\nCommands:\n");
  for (const Command& command : commands()) {
    fmt::print("  {:<9} {}\n", command.name, command.summary);
  }
  fmt::print(
      "\nvoxwarp COMMAND --help lists a command's flags; voxwarp --version describes this build.\n"
      "\nExample:\n  voxwarp train --config unpaired_labeled_ddf.yaml --exp_name first\n");
}

[[noreturn]] void reject_command(const std::string& word) {
  std::vector<std::string_view> names;
  for (const Command& command : commands()) names.push_back(command.name);
  throw InputError("{}\n  {}the commands are {}; see voxwarp --help",
                   word.empty() ? "no command was given" : "unknown command " + word,
                   did_you_mean(word, names), join_names(names));
}

int dispatch(std::vector<std::string> arguments) {
  const auto take_first = [&] {
    if (arguments.empty()) return std::string();
    std::string first = std::move(arguments.front());
    arguments.erase(arguments.begin());
    return first;
  };
  std::string usage = std::filesystem::path(take_first()).filename();
  const Command* command = find_command(usage);
  if (!arguments.empty() && arguments.front() == "--version") {
    fmt::print("{}\n", host().version);
    return kExitDone;
  }
  if (command == nullptr) {
    const std::string word = take_first();
    if (word == "--help" || word == "-h" || word == "help") {
      print_overview();
      return kExitDone;
    }
    command = find_command(word);
    if (command == nullptr) reject_command(word);
    usage += " " + word;
  }
  Flags flags(usage, std::string(command->summary), std::move(arguments));
  try {
    return command->run(flags);
  } catch (const HelpShown&) {
    return kExitDone;
  }
}

}  // namespace

const std::vector<Command>& commands() {
  static const std::vector<Command> table = {
      {"train", "trains a registration network, or resumes a run", run_train},
      {"predict", "registers scans with a trained network", run_predict},
      {"register", "registers scans by optimisation, with no network", run_register},
      {"score", "measures any tool's transforms as register measures its own", run_score},
      {"compare", "puts training runs side by side", run_compare},
      {"warp", "applies a transform to an image, a label, a series, points or a mesh", run_warp},
      {"transform", "joins, inverts and converts transforms", run_transform},
      {"template", "builds the unbiased mean of some scans, and measures each against it",
       run_template},
      {"segment", "labels scans from a folder of atlases", run_segment},
      {"export", "writes a trained network to share, as safetensors or ONNX", run_export},
      {"vis", "draws slices and warps as GIF, PNG or JPEG", run_vis},
      {"init", "prints a config that suits a folder of scans", run_init},
      {"check", "audits a config and its data, and estimates memory", run_check},
      {"bench", "times training steps on made-up pairs", run_bench},
      {"devices", "describes the driver and the GPUs, and tests them", run_devices},
  };
  return table;
}

int run_program(std::vector<std::string> arguments, std::string_view version) {
  host().version = version;
  host().launch = launched_job_request();
  host().writes = launched_as().index == 0;
  // A write beyond the limit on file sizes then fails like any other, instead of killing us.
  std::signal(SIGXFSZ, SIG_IGN);
  log_to_console();
  silence_libraries();
  try {
    const int status = dispatch(std::move(arguments));
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw RunError("cannot write the output: {}", std::strerror(errno));
    return status;
  } catch (const InputError& error) {
    print_error(error.what());
    return kExitBadInput;
  } catch (const std::bad_alloc&) {
    print_error(
        "out of memory\n  give the job more memory, or use larger voxels: dataset.spacing for "
        "train, or --set register.spacing=MM for register");
  } catch (const std::logic_error& error) {
    print_error(
        fmt::format("{}\n  this is a bug in voxwarp; please report it with the command and "
                    "the output of voxwarp --version",
                    error.what()));
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return kExitFailed;
}

}  // namespace voxwarp
