// Runs the built programs as a user would.
#pragma once

#include <gtest/gtest.h>
#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/files.h"

namespace voxwarp::test {

using Arguments = std::vector<std::string>;
Arguments operator+(Arguments first, const Arguments& more);

struct ProcessOptions {
  /// Its current folder; by default, the test's.
  std::filesystem::path folder;
  /// Added to the test's own. The built-in data goes to a cache folder in the build tree.
  std::map<std::string, std::string> environment;
};

struct ProcessResult {
  /// As a shell gives it: 128 + n for a process that signal n killed.
  int status = 0;
  std::string out;
  std::string err;
  /// Its most resident memory.
  double peak_mb = 0;
};

/// Whether the status is `status` and standard error has all the `parts`.
testing::AssertionResult exits_with(const ProcessResult& result, int status,
                                    std::initializer_list<std::string_view> parts = {});

/// A child process, which is killed if it still runs when this goes.
class Process {
 public:
  /// The program is one from program_folder(), or else from the PATH.
  explicit Process(Arguments command, const ProcessOptions& options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  void send(int signal) const;
  /// Waits until `condition` holds. False if the process ends, or five minutes pass, before that.
  bool wait_until(const std::function<bool()>& condition);
  /// Standard error so far.
  std::string err() const;
  ProcessResult wait();

 private:
  bool has_ended(bool block);

  TemporaryFolder output_;
  pid_t id_ = 0;
  std::optional<int> status_;
  double peak_mb_ = 0;
};

ProcessResult run(Arguments command, const ProcessOptions& options = {});

/// A CSV file without quoted cells: for each row, its cells by the header's names.
using Table = std::vector<std::map<std::string, std::string>>;
Table read_table(const std::filesystem::path& path);

}  // namespace voxwarp::test
