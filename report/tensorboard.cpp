#include "report/tensorboard.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>

#include "core/log.h"
#include "data/io/masked_crc.h"
#include "report/pictures/picture.h"
#include "tensorboard.pb.h"

namespace voxwarp {
namespace {

using tensorboard::Event;

constexpr int kBuckets = 30;

double unix_seconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

template <class Number>
std::string bytes_of(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string with_checksum(const std::string& bytes) {
  return bytes + bytes_of(masked_crc32c(bytes));
}

std::string record_of(Event& event, std::int64_t step) {
  event.set_wall_time(unix_seconds());
  event.set_step(step);
  const std::string bytes = event.SerializeAsString();
  return with_checksum(bytes_of<std::uint64_t>(bytes.size())) + with_checksum(bytes);
}

tensorboard::Value& add_value(Event& event, const std::string& tag) {
  tensorboard::Value& value = *event.mutable_summary()->add_value();
  value.set_tag(tag);
  return value;
}

void fill(tensorboard::Histogram& histogram, const std::vector<double>& values) {
  const auto extremes = std::ranges::minmax(values);
  const double width = (extremes.max - extremes.min) / kBuckets;
  const int buckets = width > 0 ? kBuckets : 1;
  histogram.set_min(extremes.min);
  histogram.set_max(extremes.max);
  histogram.set_num(static_cast<double>(values.size()));
  for (int n = 1; n <= buckets; ++n) {
    histogram.add_bucket_limit(n < buckets ? extremes.min + width * n : extremes.max);
    histogram.add_bucket(0);
  }
  for (const double value : values) {
    const int bucket = width > 0 ? static_cast<int>((value - extremes.min) / width) : 0;
    ++histogram.mutable_bucket()->at(std::min(bucket, buckets - 1));
    histogram.set_sum(histogram.sum() + value);
    histogram.set_sum_squares(histogram.sum_squares() + value * value);
  }
}

void write_scalars(EventWriter& events, const Metrics& metrics, std::int64_t step) {
  for (const auto& [name, value] : metrics) events.scalar(name, value, step);
}

}  // namespace

EventWriter::EventWriter(std::filesystem::path folder) : folder_(std::move(folder)) {}

void EventWriter::restart_at(std::int64_t step) {
  Event event;
  event.mutable_session_log()->set_status(tensorboard::SessionLog::START);
  write(event, step);
}

void EventWriter::scalar(const std::string& tag, double value, std::int64_t step) {
  Event event;
  add_value(event, tag).set_simple_value(static_cast<float>(value));
  write(event, step);
}

void EventWriter::histogram(const std::string& tag, std::span<const float> values,
                            std::int64_t step) {
  std::vector<double> finite;
  for (const float value : values) {
    if (std::isfinite(value)) finite.push_back(value);
  }
  if (finite.empty()) return;
  Event event;
  fill(*add_value(event, tag).mutable_histo(), finite);
  write(event, step);
}

void EventWriter::image(const std::string& tag, const Picture& picture, std::int64_t step) {
  Event event;
  tensorboard::Image& image = *add_value(event, tag).mutable_image();
  image.set_height(picture.height);
  image.set_width(picture.width);
  image.set_colorspace(picture.channels);
  image.set_encoded_image_string(encode_png(picture));
  write(event, step);
}

void EventWriter::open() {
  std::error_code ignored;  // Opening the file fails too.
  std::filesystem::create_directories(folder_, ignored);
  // TensorBoard reads a folder's files in the order of their names.
  file_.open(folder_ / fmt::format("events.out.tfevents.{:.6f}.{}", unix_seconds(), getpid()),
             std::ios::binary);
  Event first;
  first.set_file_version("brain.Event:2");
  file_ << record_of(first, 0);
}

void EventWriter::write(Event& event, std::int64_t step) {
  if (has_failed_) return;
  if (!file_.is_open()) open();
  has_failed_ = !(file_ << record_of(event, step)).flush();
  if (has_failed_) {
    log_warning("TensorBoard's events in {} stop here: {}", folder_.string(), std::strerror(errno));
  }
}

void TensorBoardLog::on_start(const RunPlan& plan, Position start) {
  const auto open = [&](std::optional<EventWriter>& events, const char* name) {
    const std::filesystem::path folder = plan.folder.path / name;
    events.emplace(folder);
    if (start.epochs < plan.recipe.train.epochs && exists(folder))
      events->restart_at(start.steps + 1);
  };
  open(training_, "train");
  if (plan.validation) open(validation_, "validation");
}

void TensorBoardLog::on_interval(std::int64_t step, const Metrics& means) {
  write_scalars(*training_, means, step);
}

void TensorBoardLog::on_snapshot(const Snapshot& snapshot) {
  const std::int64_t step = snapshot.position.steps;
  for (const auto& [name, array] : snapshot.weights) training_->histogram(name, array.values, step);
  EventWriter& events = validation_ ? *validation_ : *training_;
  const auto add_slice = [&](const char* tag, const Image& image) {
    events.image(tag, slice_picture(image.channel(0), image.extent().k / 2, display_range(image)),
                 step);
  };
  add_slice("slices/fixed", snapshot.pair.fixed.image);
  add_slice("slices/moving", snapshot.pair.moving.image);
  add_slice("slices/warped", snapshot.warped);
}

void TensorBoardLog::on_epoch(std::span<const MetricsRow> rows, const std::vector<MetricsRow>&) {
  for (const MetricsRow& row : rows) {
    write_scalars(row.split == "train" ? *training_ : *validation_, row.metrics, row.step);
  }
}

}  // namespace voxwarp
