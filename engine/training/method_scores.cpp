#include "engine/training/method_scores.h"

#include <algorithm>
#include <chrono>
#include <mutex>

#include "core/cpu/threads.h"
#include "core/log.h"
#include "core/parallel/replica_group.h"
#include "data/dataset/pair_sampler.h"
#include "data/dataset/summary.h"
#include "engine/training/training_job.h"

namespace voxwarp {

double value_in(const Metrics& metrics, const Metric& metric) {
  return Scores{metrics}[metric.name];
}

bool has_truth(const PairFiles& pair) {
  return (pair.fixed.label && pair.moving.label) || (pair.fixed.points && pair.moving.points);
}

std::vector<PairFiles> validation_pairs(const DatasetOptions& options, int most) {
  const MutedLog muted;
  Problems problems;
  const PairSampler sampler(find_split(options, SplitName::valid, problems), options.groups,
                            SplitName::valid);
  throw_if_any(problems);
  std::vector<PairFiles> pairs;
  const std::vector<ScanFiles>& scans = sampler.scan_list().scans;
  for (const PairItem& item : sampler.evaluation_pairs())
    pairs.push_back({"", scans[item.moving], scans[item.fixed]});
  std::stable_partition(pairs.begin(), pairs.end(), has_truth);
  pairs.resize(std::min<std::size_t>(pairs.size(), most));
  return pairs;
}

ScoreTable score_methods(const std::vector<PairFiles>& pairs, PointSpace space,
                         const Methods& methods, Job& job, const StopRequest& stop,
                         int& stopped_by) {
  std::vector<double> all;
  std::once_flag first_to_finish;
  job.run([&](Device& device, ReplicaGroup& group) {
    cpu::use_threads(job.threads_per_replica());
    const std::vector<Registrar> registrars = methods.make_registrars(device);
    const std::size_t per_pair = methods.count * kComparedMetrics.size();
    std::vector<double> values(pairs.size() * per_pair);
    int signal = 0;
    for (std::size_t own = group.rank(); own - group.rank() < pairs.size() && signal == 0;
         own += group.size()) {
      const Pair pair = own < pairs.size() ? read_pair(pairs[own], space) : Pair{};
      for (std::size_t n = 0, at = own * per_pair; own < pairs.size() && n < methods.count; ++n) {
        const auto start = std::chrono::steady_clock::now();
        const Transform transform = registrars[n](pair, {}).transform.value();
        const double seconds = seconds_since(start);
        Scores scores = score(pair, transform, {.device = &device});
        scores.pair[std::string(metric_named("seconds").name)] = seconds;
        for (const Metric* metric : kComparedMetrics) values[at++] = scores[metric->name];
      }
      std::vector<double> votes(group.size());
      votes[group.rank()] = stop ? stop() : 0;
      group.all_reduce_on_host(votes);
      signal = static_cast<int>(std::ranges::max(votes));
    }
    group.all_reduce_on_host(values);
    std::call_once(first_to_finish, [&] { std::tie(stopped_by, all) = std::tie(signal, values); });
  });
  std::vector table(stopped_by == 0 ? pairs.size() : 0, std::vector<Metrics>(methods.count));
  auto value = all.begin();
  for (std::vector<Metrics>& row : table) {
    for (Metrics& metrics : row) {
      for (const Metric* metric : kComparedMetrics) metrics[std::string(metric->name)] = *value++;
    }
  }
  return table;
}

}  // namespace voxwarp
