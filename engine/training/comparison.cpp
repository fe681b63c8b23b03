#include "engine/training/comparison.h"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <mutex>

#include "core/cpu/threads.h"
#include "core/log.h"
#include "core/parallel/replica_group.h"
#include "data/dataset/pair_sampler.h"
#include "data/dataset/summary.h"
#include "data/io/csv_file.h"
#include "engine/prediction/trained_network.h"
#include "engine/training/training_job.h"

namespace voxwarp {
namespace {

double value_in(const Metrics& metrics, const Metric& metric) {
  return Scores{metrics}[metric.name];
}

/// For each pair, what each method scores on its own grid. Nothing if `stop` sets `stopped_by`.
std::vector<std::vector<Metrics>> score_methods(const std::vector<PairFiles>& pairs,
                                                PointSpace space,
                                                const std::vector<RegistrationMethod>& methods,
                                                Job& job, const StopRequest& stop,
                                                int& stopped_by) {
  std::vector<double> all;
  std::once_flag first_to_finish;
  job.run([&](Device& device, ReplicaGroup& group) {
    cpu::use_threads(job.threads_per_replica());
    std::vector<Registrar> registrars(methods.size());
    std::ranges::transform(methods, registrars.begin(),
                           [&](const auto& own) { return own.make_registrar(device); });
    const std::size_t per_pair = methods.size() * kComparedMetrics.size();
    std::vector<double> values(pairs.size() * per_pair);
    int signal = 0;
    for (std::size_t own = group.rank(); own - group.rank() < pairs.size() && signal == 0;
         own += group.size()) {
      const Pair pair = own < pairs.size() ? read_pair(pairs[own], space) : Pair{};
      for (std::size_t n = 0, at = own * per_pair; own < pairs.size() && n < methods.size(); ++n) {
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
  std::vector table(stopped_by == 0 ? pairs.size() : 0, std::vector<Metrics>(methods.size()));
  auto value = all.begin();
  for (std::vector<Metrics>& row : table) {
    for (Metrics& metrics : row) {
      for (const Metric* metric : kComparedMetrics) metrics[std::string(metric->name)] = *value++;
    }
  }
  return table;
}

/// The first `most` that a config validates on.
std::vector<PairFiles> validation_pairs(const DatasetOptions& options, int most) {
  const MutedLog muted;
  Problems problems;
  const PairSampler sampler(find_split(options, SplitName::valid, problems), options.groups,
                            SplitName::valid);
  throw_if_any(problems);
  std::vector<PairFiles> pairs;
  const std::vector<ScanFiles>& scans = sampler.scan_list().scans;
  for (const PairItem& item : sampler.evaluation_pairs()) {
    if (std::ssize(pairs) < most) pairs.push_back({"", scans[item.moving], scans[item.fixed]});
  }
  return pairs;
}

}  // namespace

bool Comparison::beats(std::string_view name, std::string_view other) const {
  const auto value = [&](std::string_view of) {
    return value_in(std::ranges::find(methods, of, &ComparedMethod::name)->means, *judged_by);
  };
  return judged_by->prefers(value(name), value(other));
}

std::string_view Comparison::chosen() const {
  return methods.back().name == "refined" && beats("refined", "network") ? "refined" : "network";
}

std::optional<Comparison> compare_methods(const RunPlan& plan, Job& job, const StopRequest& stop,
                                          int& stopped_by) {
  const DatasetOptions& dataset = plan.recipe.dataset;
  const FoundCheckpoint checkpoint = open_checkpoint(plan.folder.path, Prefer::best);
  const TrainedNetwork network(checkpoint, checkpoint.content.config, dataset.preprocessing);
  // `register` gets the image loss that refinement has, which suits the scans' contrasts.
  const DeformableStage refinement =
      plan.recipe.train.refinement.value_or(DeformableStage{.steps = 0});
  RegisterOptions whole{.deformable = {.matches_contrast = refinement.matches_contrast}};
  if (!refinement.losses.image.empty())
    whole.deformable.losses = pairwise_losses(name_of(refinement.losses.image[0]));
  RegisterOptions linear = whole;
  linear.stages.pop_back();
  const Pipeline none{{},
                      dataset.preprocessing.first_guess == Alignment::header ? Alignment::header
                                                                             : Alignment::centre};
  std::vector methods{RegistrationMethod{.make_registrar = std::bind_front(registrar_of, none)},
                      optimisation_method(linear), optimisation_method(whole),
                      network.method(job.precision(), {0})};
  if (refinement.steps > 0) methods.push_back(network.method(job.precision(), {refinement.steps}));
  const auto table = score_methods(validation_pairs(dataset, plan.recipe.train.compare_pairs),
                                   dataset.point_space, methods, job, stop, stopped_by);
  if (stopped_by != 0) return std::nullopt;

  Comparison comparison{static_cast<int>(table.size()), &metric_named("correlation")};
  for (std::size_t n = 0; n < methods.size(); ++n) {
    ComparedMethod& method = comparison.methods.emplace_back(
        ComparedMethod{std::array{"none", "affine", "register", "network", "refined"}.at(n)});
    for (const Metric* metric : kComparedMetrics) {
      const auto values =
          Statistics::of(table, [&](const auto& row) { return value_in(row[n], *metric); });
      if (values.count() > 0) method.means[std::string(metric->name)] = values.mean();
    }
  }
  for (const Metric* metric : {&metric_named("tre_mm"), &metric_named("dice")}) {
    if (comparison.methods[0].means.contains(metric->name)) comparison.judged_by = metric;
  }
  return comparison;
}

void record_comparison(const RunPlan& plan, const Comparison& comparison) {
  const SaveFolder saves = plan.folder.saves();
  const bool refines = comparison.chosen() == "refined";
  for (const auto& file :
       {saves.periodic(plan.recipe.train.epochs), saves.best(), saves.latest()}) {
    if (!plan.recipe.train.refinement || !exists(file)) continue;
    Checkpoint checkpoint = read_checkpoint(file);
    if (std::exchange(checkpoint.training.refinement_helps, refines) != refines)
      write_checkpoint(file, checkpoint);
  }
  std::vector<CsvRow> rows{{"method", "pairs"}};
  for (const Metric* metric : kComparedMetrics) rows[0].emplace_back(metric->name);
  for (const auto& [name, means] : comparison.methods) {
    CsvRow& row = rows.emplace_back(CsvRow{name, std::to_string(comparison.pairs)});
    for (const Metric* metric : kComparedMetrics)
      row.push_back(csv_number(value_in(means, *metric)));
  }
  write_csv(plan.folder.comparison(), rows);
}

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
  const auto table = score_methods(pairs, dataset.point_space, {network.method(job.precision())},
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
