#include "core/parallel/precision_check.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "core/log.h"

namespace voxwarp {
namespace {

constexpr int kVolta = 70;
constexpr int kAmpere = 80;

// The small Turing chips have compute capability 7.5 but no tensor cores, and only their names
// tell.
bool has_tensor_cores(const gpu::Card& card) {
  constexpr std::array kWithout{"GTX 16", " MX",    " T400",  " T5",
                                " T600",  " T1000", " T1200", " T2"};
  const auto is_named = [&](const char* part) { return card.name.find(part) != std::string::npos; };
  return card.capability >= kAmpere ||
         (card.capability >= kVolta && std::none_of(kWithout.begin(), kWithout.end(), is_named));
}

std::vector<gpu::Card> cards_that_are(Suitability verdict, Precision precision,
                                      const std::vector<gpu::Card>& cards) {
  std::vector<gpu::Card> chosen;
  std::copy_if(cards.begin(), cards.end(), std::back_inserter(chosen),
               [&](const gpu::Card& card) { return suitability(card, precision) == verdict; });
  return chosen;
}

}  // namespace

std::string describe_cards(const std::vector<gpu::Card>& cards) {
  std::map<std::string, int> counts;
  for (const gpu::Card& card : cards) {
    ++counts[fmt::format("{}, compute capability {}.{}", card.name, card.capability / 10,
                         card.capability % 10)];
  }
  std::string text;
  for (const auto& [kind, count] : counts) {
    text += (text.empty() ? "" : "; ") + kind + (count > 1 ? fmt::format(" (x{})", count) : "");
  }
  return text;
}

Suitability suitability(const gpu::Card& card, Precision precision) {
  if (precision == Precision::float32 || card.capability >= kAmpere) return Suitability::fast;
  if (precision == Precision::mixed_bfloat16) return Suitability::impossible;
  const bool is_fast = precision == Precision::mixed_float16 && has_tensor_cores(card);
  return is_fast ? Suitability::fast : Suitability::slow;
}

Precision choose_precision(std::optional<Precision> wanted, const std::vector<gpu::Card>& cards,
                           const std::string& fault) {
  if (cards.empty()) {
    if (wanted.value_or(Precision::float32) != Precision::float32) {
      log_info("{} is for GPUs; the CPU computes in float32", to_string(*wanted));
    }
    return Precision::float32;
  }
  const Precision precision = wanted.value_or(Precision::tf32);
  if (!fault.empty() && precision == Precision::tf32) {
    if (wanted) throw InputError("{}\n  or set train.precision to float32 or a mixed one", fault);
    log_warning("computing in float32, as {}", fault);
    return Precision::float32;
  }
  if (const auto unfit = cards_that_are(Suitability::impossible, precision, cards);
      !unfit.empty()) {
    throw InputError(
        "{} needs compute capability 8.0 or later, but this job has {}\n"
        "  set train.precision to mixed_float16 or float32",
        to_string(precision), describe_cards(unfit));
  }
  const std::vector<gpu::Card> slow = cards_that_are(Suitability::slow, precision, cards);
  if (slow.empty()) return precision;
  if (precision == Precision::tf32) {
    if (wanted) log_warning("there is no tf32 on {}; computing in float32", describe_cards(slow));
    return Precision::float32;
  }
  log_warning("{} will save memory but may be slow: there are no tensor cores on {}",
              to_string(precision), describe_cards(slow));
  return precision;
}

}  // namespace voxwarp
