#include "app/output/tensorboard.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstring>
#include <protozero/pbf_builder.hpp>

#include "app/output/masked_crc.h"
#include "core/log.h"

namespace voxwarp {
namespace {

using protozero::pbf_builder;
using protozero::pbf_tag_type;

// The field numbers of TensorBoard's event.proto and summary.proto.
enum class Event : pbf_tag_type { wall_time = 1, step, file_version, summary = 5, session_log = 7 };
enum class SessionLog : pbf_tag_type { status = 1 };
enum class Summary : pbf_tag_type { value = 1 };
enum class Value : pbf_tag_type { tag = 1, simple_value, image = 4, histogram };
enum class Image : pbf_tag_type { height = 1, width, channels, png };
enum class Histogram : pbf_tag_type { min = 1, max, count, sum, sum_squares, limits, buckets };

constexpr int kSessionStart = 1;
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

/// An event is its time and step, then `content`: protobuf messages merge when they are joined.
std::string record_of(std::int64_t step, const std::string& content) {
  std::string bytes;
  pbf_builder<Event> event(bytes);
  event.add_double(Event::wall_time, unix_seconds());
  event.add_int64(Event::step, step);
  bytes += content;
  return with_checksum(bytes_of<std::uint64_t>(bytes.size())) + with_checksum(bytes);
}

std::string encode_histogram(const std::vector<double>& values) {
  const auto extremes = std::ranges::minmax(values);
  const double width = (extremes.max - extremes.min) / kBuckets;
  std::vector<double> buckets(width > 0 ? kBuckets : 1);
  double sum = 0;
  double sum_squares = 0;
  for (const double value : values) {
    const int bucket = width > 0 ? static_cast<int>((value - extremes.min) / width) : 0;
    ++buckets[std::min(bucket, kBuckets - 1)];
    sum += value;
    sum_squares += value * value;
  }
  std::vector<double> limits(buckets.size(), extremes.max);
  for (std::size_t n = 1; n < limits.size(); ++n) {
    limits[n - 1] = extremes.min + width * static_cast<double>(n);
  }
  std::string bytes;
  pbf_builder<Histogram> histogram(bytes);
  histogram.add_double(Histogram::min, extremes.min);
  histogram.add_double(Histogram::max, extremes.max);
  histogram.add_double(Histogram::count, static_cast<double>(values.size()));
  histogram.add_double(Histogram::sum, sum);
  histogram.add_double(Histogram::sum_squares, sum_squares);
  histogram.add_packed_double(Histogram::limits, limits.begin(), limits.end());
  histogram.add_packed_double(Histogram::buckets, buckets.begin(), buckets.end());
  return bytes;
}

template <class Field>
std::string field_of(Field field, const std::string& bytes) {
  std::string encoded;
  pbf_builder<Field>(encoded).add_bytes(field, bytes);
  return encoded;
}

}  // namespace

EventWriter::EventWriter(std::filesystem::path folder) : folder_(std::move(folder)) {}

void EventWriter::restart_at(std::int64_t step) {
  std::string log;
  pbf_builder<SessionLog>(log).add_enum(SessionLog::status, kSessionStart);
  write_event(step, field_of(Event::session_log, log));
}

void EventWriter::scalar(const std::string& tag, double value, std::int64_t step) {
  std::string content;
  pbf_builder<Value>(content).add_float(Value::simple_value, static_cast<float>(value));
  write_summary(tag, step, content);
}

void EventWriter::histogram(const std::string& tag, std::span<const float> values,
                            std::int64_t step) {
  std::vector<double> finite;
  for (const float value : values) {
    if (std::isfinite(value)) finite.push_back(value);
  }
  if (finite.empty()) return;
  write_summary(tag, step, field_of(Value::histogram, encode_histogram(finite)));
}

void EventWriter::image(const std::string& tag, const data::Picture& picture, std::int64_t step) {
  std::string bytes;
  pbf_builder<Image> image(bytes);
  image.add_int32(Image::height, picture.height);
  image.add_int32(Image::width, picture.width);
  image.add_int32(Image::channels, picture.channels);
  image.add_bytes(Image::png, data::encode_png(picture));
  write_summary(tag, step, field_of(Value::image, bytes));
}

void EventWriter::write_summary(const std::string& tag, std::int64_t step,
                                const std::string& content) {
  const std::string value = field_of(Value::tag, tag) + content;
  write_event(step, field_of(Event::summary, field_of(Summary::value, value)));
}

void EventWriter::open() {
  std::error_code ignored;  // Opening the file fails too.
  std::filesystem::create_directories(folder_, ignored);
  // TensorBoard reads a folder's files in the order of their names.
  file_.open(folder_ / fmt::format("events.out.tfevents.{:.6f}.{}", unix_seconds(), getpid()),
             std::ios::binary);
  file_ << record_of(0, field_of(Event::file_version, "brain.Event:2"));
}

void EventWriter::write_event(std::int64_t step, const std::string& content) {
  if (has_failed_) return;
  if (!file_.is_open()) open();
  has_failed_ = !(file_ << record_of(step, content)).flush();
  if (has_failed_) {
    log_warning("TensorBoard's events in {} stop here: {}", folder_.string(), std::strerror(errno));
  }
}

}  // namespace voxwarp
