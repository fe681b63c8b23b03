// What a prediction does about the files that it finds in its folder.
#pragma once

#include <string>

#include "app/prediction/pair_result.h"
#include "app/prediction/plan.h"

namespace voxwarp {

/// Sixteen hexadecimal digits.
std::string digest_of(std::string_view bytes);

/// Changes with the paths, sizes and times of the pair's files, and with the outputs asked for.
std::string request_digest(const PredictionPlan& plan, const PairTask& task);

/// Throws an InputError if the plan would replace what it may not: one of its inputs, a training
/// run's files, or results that the user did not ask to resume or overwrite.
void check_output_folder(const PredictionPlan& plan);

/// Whether the pair's results are all there and still answer the request. An InputError if another
/// method made them.
bool is_complete(const PredictionPlan& plan, const PairTask& task,
                 const std::string& method_digest);

// These remove only files with the names that a prediction writes.

void remove_pair_outputs(const PredictionPlan& plan, const PairTask& task);
/// Those of `tasks`, and the tables and the report.
void remove_results(const PredictionPlan& plan, const std::vector<const PairTask*>& tasks);

}  // namespace voxwarp
