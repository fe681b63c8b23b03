#include <cstdio>

#include "app/launch.h"
#include "app/program.h"
#include "core/cpu/threads.h"
#include "core/cuda/gpu.h"
#include "core/parallel/precision_check.h"
#include "engine/self_test/self_test.h"

namespace voxwarp {
namespace {

/// The later lines of `text`, which are indented by two spaces, go under its first.
void print_row(std::string_view name, std::string_view text) {
  constexpr int kWidth = 8;
  fmt::print("{:<{}}", name, kWidth);
  for (const char letter : text) {
    fmt::print("{}{:{}}", letter, "", letter == '\n' ? kWidth - 2 : 0);
  }
  fmt::print("\n");
}

std::string describe_precisions(const gpu::Card& card) {
  std::string list = "precisions: float32";
  for (const Precision precision : kPrecisions) {
    const Suitability verdict = suitability(card, precision);
    if (precision == Precision::float32 ||
        (precision == Precision::tf32 && !gpu::tf32_fault().empty()) ||
        verdict == Suitability::impossible)
      continue;
    list += fmt::format(", {}{}", to_string(precision),
                        verdict == Suitability::slow ? " (no faster)" : "");
  }
  return list;
}

void print_card(const gpu::Card& card) {
  std::string state;
  try {
    gpu::expect_usable(card);
    gpu::expect_convolutions(card);
    state = describe_precisions(card);
  } catch (const gpu::Unavailable& error) {
    state = fmt::format("not usable: {}", error.what());
  }
  print_row(
      fmt::format("GPU {}", card.index),
      fmt::format("{}, {} MiB\n  {}", describe_cards({card}), card.memory_bytes >> 20, state));
}

}  // namespace

int run_devices(Flags& flags) {
  bool tests = false;
  flags.add("--self_test", tests, "compare each GPU's results with the CPU's, in each precision");
  flags.parse("voxwarp devices\nvoxwarp devices --self-test");

  print_row("CPU", fmt::format("{} cores", cpu::available_cores()));
  for (const gpu::Component& part : gpu::components()) print_row(part.name, part.state);
  std::vector<gpu::Card> cards;
  try {
    cards = gpu::visible_cards();
  } catch (const gpu::Unavailable& error) {
    if (tests) throw;
    print_row("GPUs", fmt::format("none: {}", error.what()));
  }
  for (const gpu::Card& card : cards) print_card(card);
  if (!tests) return kExitDone;

  if (!self_test(cards, launched_job_request(), stdout)) {
    throw RunError(
        "the self-test failed, so results from these GPUs cannot be trusted\n"
        "  try another card or another cuDNN, and report the output above");
  }
  fmt::print("\nThe self-test passed.\n");
  return kExitDone;
}

}  // namespace voxwarp
