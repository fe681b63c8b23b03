#include "engine/self_test/self_test.h"

#include <map>
#include <ostream>

#include "core/cpu/cpu_device.h"
#include "core/parallel/precision_check.h"
#include "engine/self_test/trials.h"

namespace voxwarp {
namespace {

/// A few roundings of the type; for float32, the error of sums of millions of terms.
double tolerance(Precision precision) {
  if (precision == Precision::float32) return 2e-4;
  return precision == Precision::mixed_bfloat16 ? 2e-2 : 3e-3;
}

/// The CPU's results, each computed once.
class Reference {
 public:
  const TrialResult& of(const Trial& trial) {
    TrialResult& result = results_[&trial];
    if (result.empty()) result = run_trial(trial, *open_cpu(), DType::float32);
    return result;
  }

 private:
  std::map<const Trial*, TrialResult> results_;
};

bool test_card(const gpu::Card& card, Reference& reference, std::ostream& out) {
  gpu::expect_usable(card);
  std::vector<Precision> precisions;
  for (const Precision precision : kPrecisions) {
    if (suitability(card, precision) != Suitability::impossible) precisions.push_back(precision);
  }
  out << fmt::format("\n{}: relative error against the CPU\n  {:<24}", name_of(card), "");
  for (const Precision precision : precisions) out << fmt::format("{:>16}", to_string(precision));

  bool passed = true;
  for (const Trial& trial : trials()) {
    out << fmt::format("\n  {:<24}", trial.name);
    // If the card hangs or the process dies, the output shows where.
    out.flush();
    if (card.memory_bytes < trial.card_bytes) {
      out << fmt::format("  left out: it needs a card of {} GiB", trial.card_bytes >> 30);
      continue;
    }
    for (const Precision precision : precisions) {
      const TrialResult& expected = reference.of(trial);
      const TrialResult found =
          run_trial(trial, *gpu::open(card, {precision}), activation_type(precision));
      const double error = relative_error(found, expected);
      const bool is_right = error <= tolerance(precision);
      out << fmt::format("{:>16}", fmt::format("{}{:.1e}", is_right ? "" : "FAILED ", error));
      passed = passed && is_right;
    }
  }
  out << "\n";
  return passed;
}

// A job begins with sums whose answers are known.
void test_links(const std::vector<gpu::Card>& cards, JobRequest request, std::ostream& out) {
  request.timeouts.collective = Seconds(60);
  for (const gpu::Card& card : cards) request.gpus.push_back(card.index);
  Job(request).run([](Device&, ReplicaGroup&) {});
  out << fmt::format("\nSums over the {} GPUs are right.\n", cards.size());
}

}  // namespace

bool self_test(const std::vector<gpu::Card>& cards, const JobRequest& request, std::ostream& out) {
  Reference reference;
  bool passed = true;
  for (const gpu::Card& card : cards) passed = test_card(card, reference, out) && passed;
  if (cards.size() > 1) test_links(cards, request, out);
  return passed;
}

}  // namespace voxwarp
