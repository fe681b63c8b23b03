#include "engine/training/training_job.h"

#include <fmt/ranges.h>

#include "core/error.h"
#include "core/log.h"
#include "core/memory_pool.h"

namespace voxwarp {

std::unique_ptr<Job> open_training_job(JobRequest request, const TrainOptions& train) {
  request.most_replicas = train.most_replicas();
  request.precision = train.precision;
  request.deterministic = train.deterministic;
  auto job = std::make_unique<Job>(request);
  if (job->replicas() > train.most_replicas()) {
    const bool accumulates = train.accumulate > 1;
    throw InputError(
        "a batch of {}{} cannot give each of {} replicas a pair\n"
        "  batch_size is the global batch: use --set train.preprocess.batch_size={} or more,{} or "
        "use fewer replicas",
        train.batch_size, accumulates ? fmt::format(" in {} micro-batches", train.accumulate) : "",
        job->replicas(), job->replicas() * train.accumulate,
        accumulates ? " lower train.accumulate," : "");
  }
  return job;
}

void announce_replicas(const Job& job, const TrainOptions& train) {
  for (int replica = 0; replica < job.replicas(); ++replica) {
    std::vector<int> sizes;
    for (const Shard own : train.shards(train.batch_size, replica, job.replicas())) {
      sizes.push_back(own.count);
    }
    log_info("replica {}: {}, batch {} of {}, {}", replica, job.device_names()[replica],
             fmt::join(sizes, " + "), train.batch_size, to_string(job.precision()));
  }
}

void with_memory_advice(const Recipe& recipe, const Job& job, const std::function<void()>& work) {
  try {
    work();
  } catch (const OutOfMemory& error) {
    const TrainOptions& train = recipe.train;
    std::vector<std::string> remedies;
    if (train.most_replicas() > job.replicas()) {
      remedies.push_back(fmt::format("lower train.preprocess.batch_size ({})", train.batch_size));
      remedies.push_back(fmt::format("raise train.accumulate ({})", train.accumulate));
    }
    if (job.device_kind() == DeviceKind::gpu &&
        activation_type(job.precision()) == DType::float32) {
      remedies.emplace_back("set train.precision to mixed_bfloat16 or mixed_float16");
    }
    remedies.push_back(fmt::format("lower the image shape ({}) or the backbone's channels",
                                   to_string(recipe.data.fixed_extent)));
    throw OutOfMemory("{}\n  {}", error.what(), fmt::join(remedies, ", or "));
  }
}

}  // namespace voxwarp
