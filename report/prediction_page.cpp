#include "report/prediction_page.h"

#include "data/io/atomic_file.h"
#include "report/pages/pair_views.h"

namespace voxwarp {

constexpr std::string_view kViewsFile = ".views.json";

Paths PredictionPage::pair_files(const PairTask& task) const {
  return {plan_.folder_of(task) / kViewsFile};
}

void PredictionPage::on_pair(const PairTask& task, const Pair& pair,
                             const Registration& registration, Device&, PairOutput& output) const {
  const ViewOptions options{.is_one_of_many = plan_.pairs.size() > 50,
                            .knows_anatomy = has_geometry(task.files.fixed)};
  write_file_atomically(output.add(kViewsFile), pair_views_json(pair, registration, options));
}

void PredictionPage::on_summary(const PredictionOutcome& outcome) {
  PredictionReport report{method_description_, outcome.records, {}, outcome.failed_ids};
  for (const PairTask* task : outcome.tasks) report.views_files.push_back(pair_files(*task)[0]);
  write_prediction_report(plan_.folder / kReportFile, report);
}

}  // namespace voxwarp
