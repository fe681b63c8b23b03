#include "engine/groups/segmentation.h"

#include <fmt/ranges.h>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/dataset/scan_list.h"
#include "data/io/csv_file.h"
#include "data/statistics.h"
#include "engine/groups/atlas_placer.h"
#include "engine/groups/scan_names.h"
#include "engine/groups/volume_table.h"
#include "engine/metrics/metric_table.h"
#include "engine/metrics/verdict.h"
#include "engine/prediction/trained_network.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

/// Makes the results known as a task's own, to be guarded and replaced with the rest.
class LabelFiles final : public PredictionObserver {
 public:
  explicit LabelFiles(const PredictionPlan& plan) : plan_(plan) {}

  Paths pair_files(const PairTask& task) const override {
    return {plan_.folder_of(task) / kLabelFile, plan_.folder_of(task) / kConfidenceFile};
  }

 private:
  const PredictionPlan& plan_;
};

/// A row for each scan, so that a script can find the doubtful ones.
class VerdictTable final : public PredictionObserver {
 public:
  explicit VerdictTable(const fs::path& folder) : file_(folder / kMetricsFile) {}

  Paths summary_files() const override { return {file_}; }

  void on_summary(const PredictionOutcome& outcome) override {
    const CsvRow figures{"atlases", "confidence", "agreement", "confirmed_percent"};
    std::vector<CsvRow> rows{{"image"}};
    rows[0].insert(rows[0].end(), figures.begin(), figures.end());
    rows[0].emplace_back("verdict");
    for (const PairRecord& scan : outcome.records) {
      CsvRow& row = rows.emplace_back(CsvRow{scan.id});
      for (const std::string& name : figures) row.push_back(csv_number(scan.scores[name]));
      row.push_back(verdict_on(scan.scores));
    }
    write_csv(file_, rows);
  }

 private:
  fs::path file_;
};

/// Notes each atlas in `record`.
FusedLabels fuse(const Atlases& atlases, AtlasPlacer placer, Pair& pair, Device& device,
                 PairRecord& record, const std::function<void()>& on_atlas) {
  std::optional<LabelFusion> fusion;
  bool has_match = false;
  for (std::size_t n = 0; n < atlases.scans.size(); ++n) {
    pair.moving = read_scan(atlases.scans[n]);
    const auto [transform, evidence] = placer.place(pair);
    const bool matches = shows_correspondence(evidence);
    // The votes of atlases that failed are kept only until one does not.
    if (!fusion || (matches && !has_match)) fusion.emplace(pair.fixed, atlases.ids, device);
    has_match |= matches;
    if (matches || !has_match) fusion->add(pair.moving, transform);
    record.stages.push_back({atlases.names[n],
                             matches,
                             "",
                             {{"agreement", evidence.agreement},
                              {"confirmed_percent", 100 * evidence.confirmed_share}}});
    on_atlas();
  }

  return fusion.value().result();
}

/// The scan is judged by the median of the atlases that were used.
void score_atlases(PairRecord& record) {
  std::vector<StageRecord> used = record.stages;
  std::erase_if(used, [](const StageRecord& atlas) { return !atlas.was_kept; });
  record.scores.pair["atlases"] = static_cast<double>(used.size());
  for (const char* name : {"agreement", "confirmed_percent"}) {
    record.scores.pair[name] =
        median_of(used.empty() ? record.stages : used,
                  [&](const StageRecord& own) { return own.figures.at(name); });
  }
  for (const StageRecord& atlas : record.stages) {
    if (!atlas.was_kept && !used.empty())
      log_warning("{}: the atlas {} does not match this scan, so it is left out", record.id,
                  atlas.name);
  }
}

void score_labels(const FusedLabels& fused, const std::vector<LabelId>& ids, Scores& scores) {
  std::map<LabelId, double> voxels = sums_by_label(fused.label);
  const std::map<LabelId, double> shares = sums_by_label(fused.label, &fused.confidence);
  const double voxel_mm3 = std::abs(fused.label.grid.voxel_to_lps.linear.determinant());
  for (const LabelId id : ids) {
    scores.labels[id].emplace(kVolumeColumn, voxels[id] * voxel_mm3);
    if (voxels[id] > 0) scores.labels[id]["confidence"] = shares.at(id) / voxels[id];
  }
}

}  // namespace

Atlases Atlases::in_folder(const fs::path& folder) {
  constexpr std::string_view kLayout =
      "--atlases takes a folder with images/ and labels/, whose files have the same names";
  if (std::error_code error; !is_directory(folder, error))
    throw InputError("{} is not a folder\n  {}", folder.string(), kLayout);
  ScanList list;
  Problems problems;
  add_folder(list, folder, {}, problems);
  if (!problems.empty()) throw InputError("{}", fmt::join(problems, "\n"));
  Atlases atlases{list.scans};
  Paths images;
  for (ScanFiles& files : atlases.scans) {
    if (!files.label) throw InputError("{} has no label\n  {}", to_string(files.image), kLayout);
    files.points.reset();
    add_ids_of(read_scan(files).label.value(), to_string(*files.label), atlases.ids);
    images.push_back(files.image.path);
  }
  if (atlases.ids.empty()) throw InputError("the labels in {} are all empty", folder.string());
  atlases.names = distinct_names(images);
  return atlases;
}

Paths Atlases::files() const {
  Paths all;
  for (const ScanFiles& scan : scans) {
    for (const VolumeSource& source : sources_of(scan)) all.push_back(source.path);
  }
  return all;
}

PredictionPlan plan_segmentation(const Paths& images, const Atlases& atlases,
                                 const fs::path& folder) {
  PredictionPlan plan{
      .folder = folder, .can_resume = true, .other_inputs = atlases.files(), .noun = "scan"};
  for (const std::string& name : distinct_names(images))
    plan.pairs.push_back({{name, {}, {images[plan.pairs.size()]}}});
  return plan;
}

std::string SegmentationMethod::description() const {
  const std::size_t count = atlases.scans.size();
  return fmt::format(
      "{} {}, placed by {}", count, count == 1 ? "atlas" : "atlases",
      network != nullptr ? "a " + network->description : optimisation_method(options).description);
}

PredictionOutcome run_segmentation(const PredictionPlan& plan, const SegmentationMethod& method,
                                   Job& job, PredictionObservers observers,
                                   const SegmentationHooks& hooks) {
  const auto& [atlases, options, network] = method;
  std::string identity =
      "segment " + (network != nullptr ? network->identity : optimisation_method(options).identity);
  for (const fs::path& file : atlases.files()) identity += digest_of_files(file);
  LabelFiles files(plan);
  VolumeTable volumes(plan);
  VerdictTable verdicts(plan.folder);
  observers.insert(observers.begin(), {&files, &volumes, &verdicts});
  const auto make_worker = [&](Device& device) -> Worker {
    const AtlasPlacer placer = method.network != nullptr
                                   ? AtlasPlacer(*method.network, device, job.precision())
                                   : AtlasPlacer(method.options, device);
    return [&, placer](const PairTask& task, PairOutput& output, std::future<Pair>) {
      Pair pair{read_scan(task.files.fixed)};
      const FusedLabels fused =
          fuse(method.atlases, placer, pair, device, output.record, hooks.on_atlas);
      score_atlases(output.record);
      score_labels(fused, method.atlases.ids, output.record.scores);
      write_label(output.add(kLabelFile), fused.label);
      write_image(output.add(kConfidenceFile), fused.confidence);
      hooks.on_scan(task, pair.fixed, fused, output);
    };
  };
  return run_tasks(plan, identity, make_worker, job, observers);
}

}  // namespace voxwarp
