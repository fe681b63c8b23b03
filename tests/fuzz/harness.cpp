#include <cstdint>

#include "core/log.h"
#include "tests/fuzz/target.h"
#include "tests/support/files.h"

namespace {

using namespace voxwarp;

const test::TemporaryFolder& scratch() {
  static const test::TemporaryFolder folder;
  return folder;
}

}  // namespace

// Puts the seeds into the corpus folder, which is the last argument.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  set_log_sink([](Severity, const std::string&) {});
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  if (!std::filesystem::is_directory(corpus)) return 0;
  int count = 0;
  for (const std::string& seed : fuzz::seeds(scratch().path())) {
    test::write_file(corpus / fmt::format("seed-{}", count++), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  const std::filesystem::path file = scratch() / "input.nii";
  test::write_file(file, {bytes, bytes + size});
  fuzz::accept_refusal([&] { fuzz::parse(file); });
  return 0;
}
