#include "report/segmentation_page.h"

#include <fmt/format.h>

#include "core/text.h"
#include "data/statistics.h"
#include "report/pages/details.h"
#include "report/pages/gallery.h"
#include "report/pages/html.h"
#include "report/pages/pair_views.h"

namespace voxwarp {
namespace {

constexpr Metric kConfidence{.name = "confidence", .better = Better::higher, .title = "Confidence"};
constexpr Metric kAtlases{
    .name = "atlases", .better = Better::higher, .title = "Atlases used", .decimals = 0};

constexpr std::string_view kSegmentationFooter = R"(<footer>
A voxel's confidence is the share of the atlases' weighted votes that its label won. A structure's is
the mean over its voxels, and a scan's the mean over its structures. Agreement runs from 0, where an
atlas's fine detail is no more like the scan's than by chance, to 1.
</footer>
)";

std::string atlases_html(const std::vector<StageRecord>& atlases) {
  std::string rows;
  for (const StageRecord& atlas : atlases) {
    rows += fmt::format("<tr><td>{}</td>{}<td>{}</td></tr>", html_text(atlas.name),
                        cell_html(Scores{atlas.figures}["agreement"], 3),
                        atlas.was_kept ? "yes" : "left out");
  }
  return table_html("Atlases", {"Atlas", "Agreement", "Used"}, rows);
}

}  // namespace

void SegmentationPage::on_scan(const PairTask& task, const Scan& scan, const FusedLabels& fused,
                               PairOutput& output) {
  Scene scene(Frame(scan.image, &fused.label, {}), has_geometry(task.files.fixed));
  scene.add_scan("fixed", scan.image, {});
  scene.add_label("afterLabel", fused.label, {});
  scene.add_map("confidence", scan.image,
                [&](const Vec3& place) { return value_near(fused.confidence, place); });
  save_scene(scene, output);
}

Paths SegmentationPage::pair_files(const PairTask& task) const {
  return scene_files(plan_.folder_of(task));
}

void SegmentationPage::on_summary(const PredictionOutcome& outcome) {
  const std::vector<PairRecord>& scans = outcome.records;
  const std::vector<Metric> metrics{kConfidence, metric_named("agreement"), kAtlases};
  std::vector<Headline> headlines;
  for (const Metric& metric : metrics) {
    const Statistics all =
        Statistics::of(scans, [&](const PairRecord& scan) { return scan.scores[metric.name]; });
    headlines.push_back(
        {std::string(metric.title), shown(all.mean(), metric.decimals),
         scans.size() > 1 ? shown(all.quantile(0), metric.decimals) + " at least" : ""});
  }
  std::vector<Exhibit> exhibits;
  for (std::size_t n = 0; n < scans.size(); ++n) {
    exhibits.push_back(
        {&scans[n], plan_.folder_of(*outcome.tasks[n]),
         structures_html(scans[n].scores, plan_.label_names) + atlases_html(scans[n].stages)});
  }
  write_page(
      plan_.folder / kReportFile,
      {"Segmentation of " + counted(scans.size(), "scan"), method_description_,
       failures_html(outcome.failed_ids) + headlines_html(headlines) +
           gallery_html(std::move(exhibits), metrics, "Scan") + std::string(kSegmentationFooter)});
}

}  // namespace voxwarp
