// `voxwarp compare`: runs beside each other.
#include <algorithm>
#include <fstream>
#include <set>

#include "core/log.h"
#include "engine/prediction/trained_network.h"
#include "engine/training/method_scores.h"

namespace voxwarp {

ComparedRun score_run(const std::filesystem::path& folder, int most_pairs, Job& job) {
  const RunFolder files{folder};
  const std::optional<std::vector<MetricsRow>> history = parse_metrics(files.metrics());
  if (!history)
    throw InputError("{} has no metrics.csv as train writes it\n  give the folder of a run",
                     folder.string());
  const TrainedNetwork network(open_checkpoint(folder, Prefer::best));
  ComparedRun run{folder, network.recipe, *history};
  const DatasetOptions& dataset = run.recipe.dataset;
  const SplitOptions& valid = dataset.split(SplitName::valid);
  if (!(valid.is_held_out() ? dataset.split(SplitName::train) : valid).exists()) {
    log_warning("{} names no validation scans, so it has only its curves and its config", run.name);
    return run;
  }
  const std::vector<PairFiles> pairs = validation_pairs(dataset, most_pairs);
  std::ifstream record(files.held_out());
  std::set<std::string> held_out;
  for (std::string line; std::getline(record, line);) held_out.insert(line);
  for (const PairFiles& pair : pairs) {
    if (held_out.empty() || (held_out.contains(to_string(pair.moving.image)) &&
                             (dataset.atlas || held_out.contains(to_string(pair.fixed.image)))))
      continue;
    throw InputError(
        "the training data of {} has changed, so it would be scored on scans that it learnt from\n "
        " restore it; see {}",
        run.name, files.file_list().string());
  }
  int stopped_by = 0;
  const RegistrationMethod method = network.method(job.precision());
  const auto table =
      score_methods(pairs, dataset.point_space,
                    {1, [&](Device& device) { return std::vector{method.make_registrar(device)}; }},
                    job, {}, stopped_by);
  const auto real_name = [](const ScanFiles& scan) {
    return to_string(VolumeSource(weakly_canonical(scan.image.path), scan.image.h5_dataset));
  };
  for (std::size_t n = 0; n < pairs.size(); ++n)
    run.pairs[real_name(pairs[n].moving) + '\n' + real_name(pairs[n].fixed)] = table[n][0];
  return run;
}

std::vector<RunFigure> paired_figures(const std::vector<ComparedRun>& runs) {
  std::vector<RunFigure> figures;
  for (const ComparedRun& run : runs) {
    const ComparedRun* baseline = std::find_if(runs.data(), &run, [&](const ComparedRun& other) {
      return std::ranges::any_of(
          run.pairs, [&](const auto& pair) { return other.pairs.contains(pair.first); });
    });
    if (baseline == &run) baseline = nullptr;
    for (const Metric* metric : kComparedMetrics) {
      std::vector<double> values;
      std::vector<double> differences;
      for (const auto& [name, metrics] : run.pairs) {
        values.push_back(value_in(metrics, *metric));
        if (baseline != nullptr && baseline->pairs.contains(name))
          differences.push_back(values.back() - value_in(baseline->pairs.at(name), *metric));
      }
      if (Statistics(values).count() > 0)
        figures.push_back({&run, metric, Statistics(values), baseline, Statistics(differences)});
    }
  }
  return figures;
}

}  // namespace voxwarp
