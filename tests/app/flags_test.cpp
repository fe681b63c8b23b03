#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "app/common_flags.h"
#include "app/flags.h"
#include "app/program.h"
#include "core/text.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"
#include "workflow/console/console.h"

namespace voxwarp::test {
namespace {

struct Parsed {
  explicit Parsed(std::vector<std::string> arguments) : flags("try", "", std::move(arguments)) {
    flags.add("--gpu,-g", gpu, "cards");
    flags.add("--gpu_allow_growth,-gr", growth, "");
    flags.add("--config,--config_path,-c", configs, "");
    flags.add("--max_epochs", epochs, "");
    flags.add("--resume", resume, "");
    flags.add("DIR", folder, "");
    flags.parse("try");
  }

  std::optional<std::string> gpu;
  std::string growth;
  std::vector<std::string> configs;
  int epochs = 3;
  bool resume = false;
  std::filesystem::path folder;
  Flags flags;
};

auto parsing_flags(const std::vector<std::string>& arguments) {
  return [arguments] { const Parsed parsed(arguments); };
}

TEST(Flags, TellsAnEmptyValueFromNone) {
  EXPECT_EQ(Parsed({}).gpu, std::nullopt);
  EXPECT_EQ(Parsed({"--gpu", "", "--resume"}).gpu, "");
  EXPECT_EQ(Parsed({"--gpu=", "data"}).gpu, "");
  EXPECT_EQ(Parsed({"-g", "0,1"}).gpu, "0,1");
}

TEST(Flags, TakesEverySpelling) {
  const Parsed parsed(
      {"data", "--config-path", "a", "b", "--max-epochs", "-1", "-gr", "True", "-c", "c"});
  EXPECT_EQ(parsed.configs, (std::vector<std::string>{"a", "b", "c"}));
  EXPECT_EQ(parsed.epochs, -1);
  EXPECT_EQ(parsed.growth, "True");
  EXPECT_EQ(parsed.folder, "data");
  EXPECT_TRUE(parsed.flags.given("--config"));
  EXPECT_FALSE(parsed.flags.given("--resume") || parsed.resume || parsed.gpu);
}

TEST(Flags, NumbersAreDecimalAndTheLastValueWins) {
  EXPECT_EQ(Parsed({"--max_epochs", "08", "--max_epochs=010"}).epochs, 10);
  EXPECT_TRUE(Parsed({"--resume", "--resume"}).resume);
}

TEST(Flags, NamesWhatIsWrong) {
  EXPECT_TRUE(fails_with(parsing_flags({"--max_epoch", "1"}),
                         {"--max_epoch", "did you mean --max_epochs"}));
  EXPECT_TRUE(
      fails_with(parsing_flags({"--max_epochs", "2.5"}), {"--max_epochs", "2.5", "whole number"}));
  EXPECT_TRUE(fails_with(parsing_flags({"--gpu", "--resume"}), {"--gpu needs a value"}));
  EXPECT_TRUE(fails_with(parsing_flags({"--resume=no"}), {"takes no value"}));
  EXPECT_TRUE(fails_with(parsing_flags({"one", "two"}), {"two"}));
  EXPECT_TRUE(fails_with(
      [] {
        Parsed({"--resume", "-g", "0"}).flags.allow_one_of({"--gpu", "--resume"});
      },
      {"--gpu and --resume"}));
}

TEST(Flags, AListOfGpusHasANumberOnEachSideOfEachComma) {
  EXPECT_EQ(to_job_request({.gpu = "2, 0"}).gpus, (std::vector{2, 0}));
  EXPECT_EQ(to_job_request({.gpu = " "}).cpu_replicas, 1);
  for (const char* list : {"0,", ",0", "0 1", "-1"}) {
    EXPECT_TRUE(fails_with([&] { to_job_request({.gpu = list}); }, {"not the number of a GPU"}));
  }
}

TEST(Program, EveryCommandHasAnExampleAndRefusesABadFlag) {
  const CapturedLog restores_the_sink;
  for (const Command& command : commands()) {
    const std::string name(command.name);
    testing::internal::CaptureStdout();
    EXPECT_EQ(run_program({"bin/voxwarp", name, "--help"}, ""), 0);
    EXPECT_TRUE(
        mentions(testing::internal::GetCapturedStdout(), {"Usage: voxwarp " + name, "Example:"}));
    testing::internal::CaptureStderr();
    EXPECT_EQ(run_program({"bin/" + name, "--no_such_flag"}, ""), 2);
    EXPECT_TRUE(
        mentions(testing::internal::GetCapturedStderr(), {"error: unknown flag --no_such_flag"}));
  }
}

TEST(Console, TheLogFileHoldsEveryLineFromTheFirstToTheError) {
  const TemporaryFolder folder;
  const CapturedLog restores_the_sink;
  log_to_console();
  testing::internal::CaptureStderr();
  log_info("early");
  append_log_to(folder / "log.txt");
  {
    Progress progress("epoch", 2);
    progress.advance();
    log_warning("late");
  }
  print_error("last");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "early\nwarning: late\nerror: last\n");
  EXPECT_TRUE(mentions(read_file(folder / "log.txt"),
                       {"  early\n", "  warning: late\n", "  error: last\n"}));
}

TEST(Console, OnATerminalTheBarStaysBelowTheLog) {
  const int screen = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
  if (screen < 0 || grantpt(screen) != 0 || unlockpt(screen) != 0) GTEST_SKIP() << "needs a pty";
  const int terminal = open(ptsname(screen), O_WRONLY | O_NOCTTY);
  const int original = dup(STDERR_FILENO);
  dup2(terminal, STDERR_FILENO);
  setenv("TERM", "xterm", 1);
  {
    const CapturedLog restores_the_sink;
    log_to_console();
    Progress progress("epoch", 4, 1);
    usleep(110'000);
    progress.advance("loss 1");
    log_info("saved");
  }
  dup2(original, STDERR_FILENO);
  close(original);
  close(terminal);
  std::string shown;
  std::array<char, 256> block{};
  for (ssize_t count = 0; (count = read(screen, block.data(), block.size())) > 0;)
    shown.append(block.data(), count);
  close(screen);
  EXPECT_TRUE(mentions(
      shown, {"epoch [##########..........] 2/4, ETA ", "loss 1\r\033[Ksaved\r\nepoch [####"}));
  EXPECT_TRUE(shown.ends_with("\r\033[K"));
}

TEST(Console, DurationsAreShort) {
  EXPECT_EQ(format_duration(0.44), "0.4 s");
  EXPECT_EQ(format_duration(59.6), "1 min 00 s");
  EXPECT_EQ(format_duration(7800), "2 h 10 min");
}

}  // namespace
}  // namespace voxwarp::test
