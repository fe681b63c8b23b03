#include "engine/groups/volume_table.h"

#include "data/io/csv_file.h"
#include "data/metrics/metrics.h"

namespace voxwarp {

std::map<LabelId, double> sums_by_label(const Image& label_map, const Image* values) {
  std::map<LabelId, double> sums;
  for (std::size_t n = 0; n < label_map.values.size(); ++n) {
    if (label_map.values[n] != 0)
      sums[label_map.id_of(label_map.values[n])] += values != nullptr ? values->values[n] : 1;
  }
  return sums;
}

void VolumeTable::on_pair(const PairTask&, const Pair& pair, const Registration& registration,
                          Device& device, PairOutput& output) const {
  if (!pair.fixed.label) return;
  const Grid& grid = pair.fixed.label->grid;
  const Image ratios =
      jacobian_determinants(registration.transform.value().as_field(grid, &device));
  for (const auto& [id, voxels] : sums_by_label(*pair.fixed.label, &ratios))
    output.record.scores.labels[id].emplace(
        kVolumeColumn, voxels * std::abs(grid.voxel_to_lps.linear.determinant()));
}

void VolumeTable::on_summary(const PredictionOutcome& outcome) {
  std::vector<CsvRow> rows{{"image", "label", "name", std::string(kVolumeColumn)}};
  for (const PairRecord& record : outcome.records) {
    for (const auto& [id, scores] : record.scores.labels) {
      if (const auto volume = scores.find(kVolumeColumn); volume != scores.end())
        rows.push_back({record.id, std::to_string(id), name_of_label(plan_.label_names, id),
                        csv_number(volume->second)});
    }
  }
  if (rows.size() > 1) write_csv(summary_files()[0], rows);
}

}  // namespace voxwarp
