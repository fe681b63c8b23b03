#include "tests/support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <sstream>
#include <thread>

#include "core/error.h"
#include "tests/support/messages.h"

namespace voxwarp::test {
namespace {

std::vector<char*> pointers_to(Arguments& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Arguments environment_with(std::map<std::string, std::string> variables) {
  variables.try_emplace("XDG_CACHE_HOME", program_folder().parent_path() / "test-cache");
  Arguments entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!variables.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

Arguments cells_of(const std::string& line) {
  Arguments cells;
  std::istringstream stream(line + ",");
  for (std::string cell; std::getline(stream, cell, ',');) cells.push_back(cell);
  return cells;
}

}  // namespace

Arguments operator+(Arguments first, const Arguments& more) {
  first.insert(first.end(), more.begin(), more.end());
  return first;
}

testing::AssertionResult exits_with(const ProcessResult& result, int status,
                                    std::initializer_list<std::string_view> parts) {
  if (result.status == status) return mentions(result.err, parts);
  return testing::AssertionFailure() << "status " << result.status << ", after:\n" << result.err;
}

Process::Process(Arguments command, const ProcessOptions& options) {
  if (exists(program_folder() / command[0])) command[0] = program_folder() / command[0];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (output_ / "out").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (output_ / "err").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  if (!options.folder.empty()) {
    posix_spawn_file_actions_addchdir_np(&actions, options.folder.c_str());
  }
  Arguments environment = environment_with(options.environment);
  const int error = posix_spawnp(&id_, command[0].c_str(), &actions, nullptr,
                                 pointers_to(command).data(), pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw RunError("cannot start {}: error {}", command[0], error);
}

Process::~Process() {
  if (has_ended(false)) return;
  send(SIGKILL);
  has_ended(true);
}

void Process::send(int signal) const {
  if (!status_) kill(id_, signal);
}

bool Process::has_ended(bool block) {
  int status = 0;
  rusage usage{};
  if (!status_ && wait4(id_, &status, block ? 0 : WNOHANG, &usage) == id_) {
    peak_mb_ = static_cast<double>(usage.ru_maxrss) / 1024;
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return status_.has_value();
}

bool Process::wait_until(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(5);
  while (!condition()) {
    if (has_ended(false) || std::chrono::steady_clock::now() > deadline) return condition();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

std::string Process::err() const { return read_file(output_ / "err"); }

ProcessResult Process::wait() {
  has_ended(true);
  return {status_.value_or(-1), read_file(output_ / "out"), err(), peak_mb_};
}

ProcessResult run(Arguments command, const ProcessOptions& options) {
  return Process(std::move(command), options).wait();
}

Table read_table(const std::filesystem::path& path) {
  std::istringstream text(read_file(path));
  std::string line;
  std::getline(text, line);
  const Arguments header = cells_of(line);
  Table table;
  while (std::getline(text, line)) {
    const Arguments cells = cells_of(line);
    expect(cells.size() == header.size(), "{}: the row {} does not fit", path.string(), line);
    auto& row = table.emplace_back();
    for (std::size_t n = 0; n < cells.size(); ++n) row[header[n]] = cells[n];
  }
  return table;
}

}  // namespace voxwarp::test
