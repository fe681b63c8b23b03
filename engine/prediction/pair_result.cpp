#include "engine/prediction/pair_result.h"

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "data/io/atomic_file.h"
#include "engine/metrics/summary_statistics.h"

namespace voxwarp {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LabelResult, label, dice_before, dice, hd95_mm)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeepRegScore, label_index, image_ssd, label_binary_dice,
                                   label_tre)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PairResult, id, method_digest, request_digest, files, labels,
                                   tre_before_mm, tre_mm, folded_percent, folded_strict_percent,
                                   sd_log_jacobian, correlation_before, correlation,
                                   inverse_residual_voxels, seconds, deepreg)

double PairResult::label_mean(double LabelResult::*figure) const {
  return Statistics::of(labels, figure).mean();
}

void write_pair_result(const std::filesystem::path& file, const PairResult& result) {
  // An id from a spreadsheet need not be UTF-8.
  write_file_atomically(
      file, nlohmann::json(result).dump(1, ' ', false, nlohmann::json::error_handler_t::replace));
}

std::optional<PairResult> read_pair_result(const std::filesystem::path& file) {
  // JSON has no NaN, so it was written as null.
  const auto restore_nan = [](int, nlohmann::json::parse_event_t event, nlohmann::json& value) {
    if (event == nlohmann::json::parse_event_t::value && value.is_null()) value = kNoValue;
    return true;
  };
  try {
    return nlohmann::json::parse(std::ifstream(file), restore_nan).get<PairResult>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace voxwarp
