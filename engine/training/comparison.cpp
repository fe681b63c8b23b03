#include "engine/training/comparison.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <mutex>

#include "core/cpu/threads.h"
#include "core/parallel/replica_group.h"
#include "data/io/csv_file.h"
#include "engine/metrics/metric_table.h"
#include "engine/optimisation/register_options.h"
#include "engine/prediction/trained_network.h"

namespace voxwarp {
namespace {

constexpr std::array kColumns{
    &metric_named("dice"),           &metric_named("tre_mm"),          &metric_named("correlation"),
    &metric_named("folded_percent"), &metric_named("sd_log_jacobian"), &metric_named("seconds")};

using Methods = std::vector<std::pair<std::string, std::function<Transform(const Pair&)>>>;

/// `register` has the image loss that refinement has, which suits the scans' contrasts.
Methods methods_on(Device& device, const TrainedNetwork& network, Precision precision) {
  const std::optional<DeformableStage>& refinement = network.recipe().train.refinement;
  const std::string loss(refinement && !refinement->losses.image.empty()
                             ? name_of(refinement->losses.image[0])
                             : "lncc");
  const auto by_network = [&](std::optional<int> steps) {
    return [registrar = network.method(precision, {steps}).make_registrar(device)](
               const Pair& pair) { return registrar(pair).transform.value(); };
  };
  RegisterOptions whole = register_options(loss);
  whole.deformable.matches_contrast = refinement && refinement->matches_contrast;
  RegisterOptions linear = whole;
  linear.stages.pop_back();
  const auto by_stages = [&](const RegisterOptions& options) {
    return
        [=, &device](const Pair& pair) { return register_pair(pair, options, device).transform; };
  };
  const bool by_headers = network.recipe().dataset.preprocessing.align == Align::header;
  Methods methods{{"none",
                   [=](const Pair& pair) {
                     return align(pair, by_headers ? Alignment::header : Alignment::centre);
                   }},
                  {"affine", by_stages(linear)},
                  {"register", by_stages(whole)},
                  {"network", by_network(0)}};
  if (refinement && refinement->steps > 0)
    methods.emplace_back("refined", by_network(refinement->steps));
  return methods;
}

/// `sums` has a total and a count for each method and column.
void add_scores(const Pair& pair, const Methods& methods, Device& device,
                std::vector<double>& sums) {
  auto sum = sums.begin();
  for (const auto& [name, method] : methods) {
    const auto start = std::chrono::steady_clock::now();
    const Transform transform = method(pair);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    Scores scores = score(pair, transform, {.device = &device});
    scores.pair[std::string(metric_named("seconds").name)] = took.count();
    for (const Metric* column : kColumns) {
      const double value = scores[column->name];
      *sum++ += std::isnan(value) ? 0 : value;
      *sum++ += std::isnan(value) ? 0 : 1;
    }
  }
}

Comparison comparison_of(int pairs, const Methods& methods, const std::vector<double>& sums) {
  Comparison comparison{pairs, &metric_named("correlation")};
  auto sum = sums.begin();
  for (const auto& [name, method] : methods) {
    Metrics& means = comparison.methods.emplace_back(ComparedMethod{name}).means;
    for (const Metric* column : kColumns) {
      if (sum[1] > 0) means[std::string(column->name)] = sum[0] / sum[1];
      sum += 2;
    }
  }
  for (const Metric* column : {kColumns[1], kColumns[0]}) {
    if (comparison.methods[0].means.contains(column->name)) comparison.judged_by = column;
  }
  return comparison;
}

}  // namespace

bool Comparison::beats(std::string_view name, std::string_view other) const {
  const auto value = [&](std::string_view of) {
    const Metrics& means = std::ranges::find(methods, of, &ComparedMethod::name)->means;
    const auto found = means.find(judged_by->name);
    return found == means.end() ? NAN : found->second;
  };
  return judged_by->prefers(value(name), value(other));
}

std::string_view Comparison::chosen() const {
  return methods.back().name == "refined" && beats("refined", "network") ? "refined" : "network";
}

std::optional<Comparison> compare_methods(const RunPlan& plan, Job& job, const StopRequest& stop,
                                          int& stopped_by) {
  const Split& split = plan.validation.value();
  std::vector<PairItem> items = split.evaluation_items();
  std::erase_if(items, [](const PairItem& item) { return item.label_index > 0; });
  const int pairs = std::min(static_cast<int>(items.size()), plan.recipe.train.compare_pairs);
  FoundCheckpoint checkpoint = open_checkpoint(plan.folder.path, Prefer::best);
  const Setting config = checkpoint.content.config;
  const TrainedNetwork network(std::move(checkpoint), config, plan.recipe.dataset.preprocessing);

  std::optional<Comparison> comparison;
  std::once_flag first_to_finish;
  job.run([&](Device& device, ReplicaGroup& group) {
    cpu::use_threads(job.threads_per_replica());
    const Methods methods = methods_on(device, network, job.precision());
    std::vector<double> sums(2 * kColumns.size() * methods.size());
    int signal = 0;
    for (int first = 0; first < pairs && signal == 0; first += group.size()) {
      if (const int own = first + group.rank(); own < pairs) {
        const PointSpace space = plan.recipe.dataset.point_space;
        add_scores({read_scan(split.scan_files(items[own].fixed), space),
                    read_scan(split.scan_files(items[own].moving), space)},
                   methods, device, sums);
      }
      std::vector<double> votes(group.size());
      votes[group.rank()] = stop ? stop() : 0;
      group.all_reduce_on_host(votes);
      signal = static_cast<int>(std::ranges::max(votes));
    }
    group.all_reduce_on_host(sums);
    std::call_once(first_to_finish, [&] {
      stopped_by = signal;
      if (signal == 0) comparison = comparison_of(pairs, methods, sums);
    });
  });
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
  for (const Metric* column : kColumns) rows[0].emplace_back(column->name);
  for (const auto& [name, means] : comparison.methods) {
    CsvRow& row = rows.emplace_back(CsvRow{name, std::to_string(comparison.pairs)});
    for (const Metric* column : kColumns) {
      const auto found = means.find(column->name);
      row.push_back(found == means.end() ? "" : csv_number(found->second));
    }
  }
  write_csv(plan.folder.comparison(), rows);
}

}  // namespace voxwarp
