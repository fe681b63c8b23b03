#include "report/tensorboard.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstring>

#include "core/log.h"
#include "data/io/masked_crc.h"
#include "data/io/protobuf.h"

namespace voxwarp {
namespace {

using namespace protobuf;

// The field numbers of TensorBoard's event.proto and summary.proto.
struct Event {
  enum { wall_time = 1, step, file_version, summary = 5, session_log = 7 };
};
struct SessionLog {
  enum { status = 1 };
};
struct Summary {
  enum { value = 1 };
};
struct Value {
  enum { tag = 1, simple_value, image = 4, histogram };
};
struct Image {
  enum { height = 1, width, channels, png };
};
struct Histogram {
  enum { min = 1, max, count, sum, sum_squares, limits, buckets };
};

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

/// An event is its time and step, then the fields of `content`.
std::string record_of(std::int64_t step, const std::string& content) {
  const std::string bytes =
      double_field(Event::wall_time, unix_seconds()) + integer_field(Event::step, step) + content;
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
  return double_field(Histogram::min, extremes.min) + double_field(Histogram::max, extremes.max) +
         double_field(Histogram::count, static_cast<double>(values.size())) +
         double_field(Histogram::sum, sum) + double_field(Histogram::sum_squares, sum_squares) +
         packed_doubles_field(Histogram::limits, limits) +
         packed_doubles_field(Histogram::buckets, buckets);
}

}  // namespace

EventWriter::EventWriter(std::filesystem::path folder) : folder_(std::move(folder)) {}

void EventWriter::restart_at(std::int64_t step) {
  const std::string log = integer_field(SessionLog::status, kSessionStart);
  write_event(step, bytes_field(Event::session_log, log));
}

void EventWriter::scalar(const std::string& tag, double value, std::int64_t step) {
  write_summary(tag, step, float_field(Value::simple_value, static_cast<float>(value)));
}

void EventWriter::histogram(const std::string& tag, std::span<const float> values,
                            std::int64_t step) {
  std::vector<double> finite;
  for (const float value : values) {
    if (std::isfinite(value)) finite.push_back(value);
  }
  if (finite.empty()) return;
  write_summary(tag, step, bytes_field(Value::histogram, encode_histogram(finite)));
}

void EventWriter::image(const std::string& tag, const Picture& picture, std::int64_t step) {
  const std::string bytes = integer_field(Image::height, picture.height) +
                            integer_field(Image::width, picture.width) +
                            integer_field(Image::channels, picture.channels) +
                            bytes_field(Image::png, encode_png(picture));
  write_summary(tag, step, bytes_field(Value::image, bytes));
}

void EventWriter::write_summary(const std::string& tag, std::int64_t step,
                                const std::string& content) {
  const std::string value = bytes_field(Value::tag, tag) + content;
  write_event(step, bytes_field(Event::summary, bytes_field(Summary::value, value)));
}

void EventWriter::open() {
  std::error_code ignored;  // Opening the file fails too.
  std::filesystem::create_directories(folder_, ignored);
  // TensorBoard reads a folder's files in the order of their names.
  file_.open(folder_ / fmt::format("events.out.tfevents.{:.6f}.{}", unix_seconds(), getpid()),
             std::ios::binary);
  file_ << record_of(0, bytes_field(Event::file_version, "brain.Event:2"));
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
