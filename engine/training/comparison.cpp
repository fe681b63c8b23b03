#include "engine/training/comparison.h"

#include <algorithm>
#include <mutex>

#include "data/io/csv_file.h"
#include "engine/batches.h"
#include "engine/prediction/novelty.h"
#include "engine/prediction/trained_network.h"
#include "engine/training/method_scores.h"

namespace voxwarp {
namespace {

/// The config's own, a gentle refinement, two that the labels lead, and another image loss.
std::vector<RefinementWeights> weights_to_try(const DeformableStage& stage, bool can_be_judged) {
  std::vector<RefinementWeights> all{{}};
  const Losses& losses = stage.losses;
  if (!can_be_judged || losses.image.empty()) return all;
  all.push_back({.label = 0.1, .image = 0.15});
  if (!losses.label.empty()) all.insert(all.end(), {{.label = 4}, {.label = 8, .image = 0.2}});
  all.push_back({.label = 0.5,
                 .image = 0.5,
                 .image_loss = holds_alternative<loss::Lncc>(losses.image[0]) ? "mind" : "lncc"});
  return all;
}

// Positions among methods_for().
constexpr std::size_t kRegister = 2;
constexpr std::size_t kNetwork = 3;
constexpr std::size_t kFirstRefinement = 4;

/// No registration, the linear stages, `register`, the network, and then each refinement of that.
Methods methods_for(const TrainedNetwork& network, const std::vector<DeformableStage>& refinements,
                    Precision precision) {
  return {kFirstRefinement + refinements.size(),
          [&network, &refinements, precision](Device& device) {
            RegisterOptions linear;
            linear.stages.pop_back();
            const Pipeline none{{},
                                network.preprocessing.first_guess == Alignment::header
                                    ? Alignment::header
                                    : Alignment::centre};
            const Registrar alone = network.method(precision, {0}).make_registrar(device);
            const auto last = std::make_shared<Registration>();
            std::vector<Registrar> all{
                registrar_of(none, device), registrar_of(linear.pipeline(), device),
                registrar_of(RegisterOptions{}.pipeline(), device),
                [alone, last](const Pair& pair, const auto&) { return *last = alone(pair, {}); }};
            for (const DeformableStage& stage : refinements)
              all.emplace_back([&device, &stage, last](const Pair& pair, const auto&) {
                return Pipeline{{stage}}.resume(pair, device, *last);
              });
            return all;
          }};
}

Metrics means_at(const ScoreTable& table, std::size_t method) {
  Metrics means;
  for (const Metric* metric : kComparedMetrics) {
    const auto values =
        Statistics::of(table, [&](const auto& row) { return value_in(row[method], *metric); });
    if (values.count() > 0) means[std::string(metric->name)] = values.mean();
  }
  return means;
}

double error_in(const Metrics& metrics, const Metric& metric) {
  return metric.better == Better::higher ? 1 - value_in(metrics, metric)
                                         : value_in(metrics, metric);
}

/// By more than a hundredth of the error that `other` leaves.
bool is_clearly_better(const Metrics& means, const Metrics& other, const Metric& metric) {
  return error_in(means, metric) < 0.99 * error_in(other, metric);
}

/// What it takes to give a model up, which one unlucky pair must not bring about: a gain that is
/// significant over the pairs, or a third of the error.
bool is_surely_better(const ScoreTable& table, std::size_t method, std::size_t other,
                      const Metric& metric) {
  const auto gains = Statistics::of(table, [&](const auto& row) {
    return error_in(row[other], metric) - error_in(row[method], metric);
  });
  return gains.mean() > gains.margin_of_error() ||
         gains.mean() > error_in(means_at(table, other), metric) / 3;
}

/// On a sample of the training and the validation pairs, as they are.
std::optional<Experience> measure_experience(const RunPlan& plan, const TrainedNetwork& network,
                                             Job& job) {
  constexpr std::size_t kMostPairs = 16;
  std::vector<Impression> impressions;
  std::once_flag first_to_start;
  job.run([&](Device& device, ReplicaGroup&) {
    std::call_once(first_to_start, [&] {
      const LoadedNetwork loaded(network, device, job.precision());
      for (const Split* split : {&plan.training, &plan.validation.value()}) {
        const std::vector<PairItem> all = split->evaluation_items();
        const std::size_t count = std::min(all.size(), kMostPairs);
        for (std::size_t n = 0; n < count; ++n) {
          const PlacedPair placed = split->plan(all[n * all.size() / count]);
          const PairBatch pair = upload_pairs(device, {&placed, 1}, {});
          impressions.push_back(impression_of(pair, loaded.network.forward(pair, loaded.pass)));
        }
      }
    });
  });
  return experience_of(impressions);
}

}  // namespace

bool Comparison::beats(std::string_view name, std::string_view other) const {
  const auto value = [&](std::string_view of) {
    return value_in(std::ranges::find(methods, of, &ComparedMethod::name)->means, *judged_by);
  };
  return judged_by->prefers(value(name), value(other));
}

std::string_view Comparison::chosen() const {
  if (methods.back().name != "refined") return "network";
  return std::array{"refined", "network", "register"}.at(
      static_cast<std::size_t>(calibration.winner));
}

std::optional<Comparison> compare_methods(const RunPlan& plan, Job& job, const StopRequest& stop,
                                          int& stopped_by) {
  const DatasetOptions& dataset = plan.recipe.dataset;
  const FoundCheckpoint checkpoint = open_checkpoint(plan.folder.path, Prefer::best);
  const TrainedNetwork network(checkpoint, checkpoint.content.config, dataset.preprocessing);
  const std::vector<PairFiles> pairs = validation_pairs(dataset, plan.recipe.train.compare_pairs);
  // A correlation always gains from a softer field, so it cannot choose.
  const bool can_be_judged = std::ranges::any_of(pairs, has_truth);
  const std::optional<DeformableStage>& refinement = plan.recipe.train.refinement;
  const std::vector<RefinementWeights> weights = refinement && refinement->steps > 0
                                                     ? weights_to_try(*refinement, can_be_judged)
                                                     : std::vector<RefinementWeights>{};
  std::vector<DeformableStage> refinements(weights.size());
  std::ranges::transform(weights, refinements.begin(),
                         [&](const RefinementWeights& own) { return weighed(*refinement, own); });
  const auto table =
      score_methods(pairs, dataset.point_space, methods_for(network, refinements, job.precision()),
                    job, stop, stopped_by);
  if (stopped_by != 0) return std::nullopt;

  Comparison comparison{static_cast<int>(table.size()), &metric_named("correlation")};
  std::vector<ComparedMethod>& methods = comparison.methods;
  for (const char* name : {"none", "affine", "register", "network"})
    methods.push_back({name, means_at(table, methods.size())});
  for (const Metric* metric : {&metric_named("tre_mm"), &metric_named("dice")}) {
    if (methods[0].means.contains(metric->name)) comparison.judged_by = metric;
  }
  Calibration& calibration = comparison.calibration;
  if (can_segment(plan.recipe.network.backbone))
    calibration.experience = measure_experience(plan, network, job);
  if (weights.empty()) return comparison;

  const Metric& judge = *comparison.judged_by;
  const Metrics usual = means_at(table, kFirstRefinement);
  std::size_t best = kFirstRefinement;
  for (std::size_t n = best + 1; n < kFirstRefinement + weights.size(); ++n) {
    const Metrics own = means_at(table, n);
    if (is_clearly_better(own, usual, judge) &&
        error_in(own, judge) < error_in(means_at(table, best), judge))
      best = n;
  }
  calibration.weights = weights[best - kFirstRefinement];
  Metrics refined = means_at(table, best);
  // Only the first refinement had to find the labels.
  refined["seconds"] = usual.at("seconds") + methods[kNetwork].means.at("seconds");
  methods.push_back({"refined", refined});
  if (!can_be_judged) return comparison;
  if (is_clearly_better(methods[kNetwork].means, refined, judge)) {
    calibration.winner = Calibration::Winner::network;
    best = kNetwork;
  }
  if (is_surely_better(table, kRegister, best, judge))
    calibration.winner = Calibration::Winner::optimisation;
  return comparison;
}

void record_comparison(const RunPlan& plan, const Comparison& comparison) {
  const SaveFolder saves = plan.folder.saves();
  const Position compared =
      open_checkpoint(plan.folder.path, Prefer::best).content.training.position;
  for (const auto& file :
       {saves.periodic(plan.recipe.train.epochs), saves.best(), saves.latest()}) {
    if (!exists(file)) continue;
    Checkpoint checkpoint = read_checkpoint(file);
    checkpoint.calibration = comparison.calibration;
    // The best epoch may be from before a resume that changed it.
    if (const Setting config = plan.lasting_config(); plan.recipe.train.refinement)
      checkpoint.config.section("train").set("refine", *config.find("train")->find("refine"));
    // Other weights give other features.
    if (checkpoint.training.position != compared) checkpoint.calibration.experience.reset();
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

}  // namespace voxwarp
