#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>

#include "data/picture.h"
#include "engine/training/trainer.h"

namespace voxwarp {

namespace tensorboard {
class Event;
}

/// Writes one TensorBoard event file into a folder. Neither exists before the first event, and each
/// event is flushed. If a write fails there is one warning and no more events: a run is worth more
/// than its curves.
class EventWriter {
 public:
  explicit EventWriter(std::filesystem::path folder);

  /// For a resumed run: tells TensorBoard to forget what earlier files hold from `step` on.
  void restart_at(std::int64_t step);

  void scalar(const std::string& tag, double value, std::int64_t step);
  /// Values that are not finite are left out.
  void histogram(const std::string& tag, std::span<const float> values, std::int64_t step);
  /// See slice_picture() in report/pictures/picture.h.
  void image(const std::string& tag, const Picture& picture, std::int64_t step);

 private:
  void open();
  void write(tensorboard::Event& event, std::int64_t step);

  std::filesystem::path folder_;
  std::ofstream file_;
  bool has_failed_ = false;
};

/// Writes TensorBoard's events into train/ and validation/.
class TensorBoardLog final : public RunObserver {
 public:
  void on_start(const RunPlan& plan, Position start) override;
  void on_interval(std::int64_t step, const Metrics& means) override;
  void on_snapshot(const Snapshot& snapshot) override;
  void on_epoch(std::span<const MetricsRow> rows, const std::vector<MetricsRow>&) override;

 private:
  std::optional<EventWriter> training_;
  /// Only for a run that validates.
  std::optional<EventWriter> validation_;
};

}  // namespace voxwarp
