// The replicas that a recipe trains on.
#pragma once

#include <functional>
#include <memory>

#include "core/parallel/job.h"
#include "engine/training/recipe.h"

namespace voxwarp {

/// An InputError if the devices cannot be used, or are more than the batch has pairs for.
std::unique_ptr<Job> open_training_job(JobRequest request, const TrainOptions& train);

/// Logs each replica's device and share of the batch.
void announce_replicas(const Job& job, const TrainOptions& train);

/// Runs `work`. If a device runs out of memory, the error also says what to lower.
void with_memory_advice(const Recipe& recipe, const Job& job, const std::function<void()>& work);

}  // namespace voxwarp
