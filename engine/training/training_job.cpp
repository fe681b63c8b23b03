#include "engine/training/training_job.h"

#include <fmt/ranges.h>

#include <fstream>

#include "core/error.h"
#include "core/log.h"
#include "core/memory_pool.h"
#include "core/parallel/shard.h"

namespace voxwarp {
namespace {

std::string processor_name() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "an unnamed processor";
}

}  // namespace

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
    for (int part = 0; part < train.accumulate; ++part) {
      const Shard micro = shard_of(train.batch_size, part, train.accumulate);
      sizes.push_back(shard_of(micro, replica, job.replicas()).count);
    }
    log_info("replica {}: {}, batch {} of {}, {}", replica, job.device_names()[replica],
             fmt::join(sizes, " + "), train.batch_size, to_string(job.precision()));
  }
}

std::string describe_environment(std::string_view build, const Job& job) {
  return fmt::format("{}; {}; {}", build, processor_name(), fmt::join(job.device_names(), " + "));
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
