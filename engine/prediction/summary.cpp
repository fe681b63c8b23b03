#include "engine/prediction/summary.h"

#include <cmath>

#include "app/console/console.h"
#include "core/config/spelling.h"
#include "core/log.h"
#include "data/io/csv_writer.h"
#include "deepreg/metric_tables.h"
#include "engine/metrics/summary_statistics.h"
#include "engine/prediction/earlier_results.h"
#include "report/pages/prediction_report.h"

namespace voxwarp {
namespace {

void write_metrics(const std::filesystem::path& path, const std::vector<ReportedPair>& pairs) {
  std::vector<CsvRow> rows{{"pair", "label", "dice_before", "dice", "hd95_mm", "tre_before_mm",
                            "tre_mm", "folded_percent", "folded_strict_percent", "sd_log_jacobian",
                            "correlation_before", "correlation", "inverse_residual_voxels",
                            "seconds"}};
  for (const ReportedPair& reported : pairs) {
    const PairResult& pair = reported.result;
    const auto add_row = [&](const std::string& name, const LabelResult& label) {
      CsvRow& row = rows.emplace_back(CsvRow{pair.id, name});
      for (const double value : {label.dice_before, label.dice, label.hd95_mm, pair.tre_before_mm,
                                 pair.tre_mm, pair.folded_percent, pair.folded_strict_percent,
                                 pair.sd_log_jacobian, pair.correlation_before, pair.correlation,
                                 pair.inverse_residual_voxels, pair.seconds}) {
        row.push_back(csv_number(value));
      }
    };
    if (pair.labels.empty()) add_row("", {});
    for (const LabelResult& label : pair.labels) add_row(std::to_string(label.label), label);
  }
  write_csv(path, rows);
}

void log_headlines(const std::vector<ReportedPair>& pairs) {
  for (const Headline& headline : prediction_headlines(pairs)) {
    log_info("{}: {}{}", headline.name, headline.value,
             headline.note.empty() ? "" : " (" + headline.note + ")");
  }
}

}  // namespace

bool summarise_prediction(const PredictionPlan& plan, const std::string& method_description,
                          const std::set<const PairTask*>& failed) {
  PredictionReport report{method_description};
  std::vector<DeepRegPair> deepreg_pairs;
  for (const PairTask& task : plan.pairs) {
    const std::filesystem::path folder = plan.folder_of(task);
    std::optional<PairResult> result = read_pair_result(folder / kResultFile);
    if (result && !failed.contains(&task)) {
      result->id = task.files.id;
      deepreg_pairs.push_back({task.indices, result->deepreg});
      report.pairs.push_back({std::move(*result), folder / kViewsFile});
    } else {
      report.failed_ids.push_back(task.files.id);
    }
  }
  const bool has_news = failed.empty() || !has_summaries(plan);
  if (has_news) {
    write_metrics(plan.folder / kMetricsFile, report.pairs);
    if (plan.deepreg) write_deepreg_tables(plan.deepreg->folder, deepreg_pairs);
    write_prediction_report(plan.folder / kReportFile, report);

    log_headlines(report.pairs);
    if (plan.deepreg) log_info("DeepReg's files are in {}", plan.deepreg->folder.string());
    log_info("the results are in {}; open {} there", plan.folder.string(), kReportFile);
  } else {
    log_info("no pair was done anew, so the results in {} are as they were", plan.folder.string());
  }
  if (failed.empty() || (!has_news && plan.earlier == EarlierResults::overwrite)) {
    std::filesystem::remove(plan.folder / kOverwritingFile);
  }
  if (report.failed_ids.empty()) return true;
  print_error(fmt::format(
      "{} of {} pairs failed: {}\n  the causes are above; once they are mended, --resume runs only "
      "those pairs",
      report.failed_ids.size(), plan.pairs.size(),
      join_names({report.failed_ids.begin(), report.failed_ids.end()})));
  return false;
}

}  // namespace voxwarp
