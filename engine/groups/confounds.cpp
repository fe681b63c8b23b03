#include "engine/groups/confounds.h"

#include <fmt/ranges.h>

#include <numbers>
#include <numeric>
#include <span>

#include "core/kernel_math.h"
#include "data/geometry/grid.h"
#include "data/io/atomic_file.h"
#include "data/io/csv_file.h"
#include "data/statistics.h"

namespace voxwarp {
namespace {

using Values = std::vector<double>;

// As in fMRIPrep.
constexpr double kOutlierMm = 0.5;
constexpr double kOutlierStandardDvars = 1.5;
constexpr double kSlowestPeriodSeconds = 128;
constexpr double kScaledMedian = 1000;

/// With its backward difference, and the squares of both.
void add_expanded(std::vector<Confound>& all, const std::string& name, const Values& values) {
  Values steps(values.size());
  std::adjacent_difference(values.begin(), values.end(), steps.begin());
  steps[0] = NAN;
  for (Confound own : {Confound{name, values}, Confound{name + "_derivative1", steps}}) {
    all.push_back(own);
    for (double& value : own.values) value *= value;
    all.push_back({own.name + "_power2", own.values});
  }
}

/// What a voxel's difference between frames would deviate by without artefacts, from its
/// interquartile range and its autocorrelation (Nichols, 2017).
double expected_step(std::span<const float> course) {
  const Statistics own({course.begin(), course.end()});
  const double mean = own.mean();
  double variance = 0;
  double lagged = 0;
  for (std::size_t n = 0; n < course.size(); ++n) {
    variance += squared(course[n] - mean);
    if (n > 0) lagged += (course[n] - mean) * (course[n - 1] - mean);
  }
  constexpr double kQuartilesOfNormal = 1.349;
  const double deviation = (own.quantile(0.75) - own.quantile(0.25)) / kQuartilesOfNormal;
  return variance > 0 ? deviation * std::sqrt(2 * (1 - lagged / variance)) : 0;
}

struct Signal {
  Values global;
  Values dvars;
  Values standard_dvars;
};

Signal signal_of(const Image& series, const Image& mean, const std::optional<Image>& mask) {
  const std::size_t frames = series.channels;
  const double average = Statistics({mean.values.begin(), mean.values.end()}).mean();
  Signal signal{Values(frames), Values(frames), Values(frames)};
  Values levels;
  double expected = 0;
  for (std::size_t voxel = 0; voxel < mean.values.size(); ++voxel) {
    if (mask ? mask->values[voxel] == 0 : mean.values[voxel] < average) continue;
    const std::span course(&series.values[voxel * frames], frames);
    levels.push_back(mean.values[voxel]);
    expected += expected_step(course);
    for (std::size_t n = 0; n < frames; ++n) {
      signal.global[n] += course[n];
      signal.dvars[n] += n > 0 ? squared(course[n] - course[n - 1]) : NAN;
    }
  }
  const auto count = static_cast<double>(levels.size());
  const double median = std::abs(Statistics(levels).quantile(0.5));
  for (std::size_t n = 0; n < frames; ++n) {
    const double step = std::sqrt(signal.dvars[n] / count);
    signal.global[n] /= count;
    signal.dvars[n] = step * kScaledMedian / median;
    signal.standard_dvars[n] = step / (expected / count);
  }
  return signal;
}

/// The discrete cosines that are slower than kSlowestPeriodSeconds, if the frames have times.
void add_cosines(std::vector<Confound>& all, const Timing& timing, int frames) {
  const double seconds = timing.unit == Timing::Unit::seconds        ? timing.step
                         : timing.unit == Timing::Unit::milliseconds ? timing.step / 1000
                                                                     : 0;
  const double count = std::min(2 * frames * seconds / kSlowestPeriodSeconds, frames - 1.0);
  for (int order = 1; order <= count; ++order) {
    Values& wave = all.emplace_back(Confound{fmt::format("cosine{:02}", order - 1)}).values;
    for (int n = 0; n < frames; ++n)
      wave.push_back(std::sqrt(2.0 / frames) *
                     std::cos(std::numbers::pi * order * (n + 0.5) / frames));
  }
}

}  // namespace

std::vector<Confound> confounds_of(const Image& series, const Image& mean,
                                   const std::optional<Image>& mask,
                                   const std::vector<CorrectedFrame>& frames) {
  const auto column = [&](const auto& value_of) {
    Values values(frames.size());
    std::ranges::transform(frames, values.begin(), value_of);
    return values;
  };
  const Signal signal = signal_of(series, mean, mask);
  Values framewise = column(&CorrectedFrame::framewise_mm);
  framewise[0] = NAN;
  std::vector<Confound> all;
  add_expanded(all, "global_signal", signal.global);
  all.insert(all.end(), {{"std_dvars", signal.standard_dvars},
                         {"dvars", signal.dvars},
                         {"framewise_displacement", framewise}});
  add_cosines(all, series.timing, series.channels);
  for (int n = 0; n < 6; ++n) {
    const int axis = n % 3;
    add_expanded(all, fmt::format("{}_{}", n < 3 ? "trans" : "rot", "xyz"[axis]),
                 column([&](const CorrectedFrame& frame) {
                   const auto& [shift_mm, degrees] = frame.motion;
                   return kRasToLps(n < 3 ? shift_mm : std::numbers::pi / 180 * degrees)[axis];
                 }));
  }
  for (std::size_t n = 0, outliers = 0; n < frames.size(); ++n) {
    if (!(framewise[n] > kOutlierMm || signal.standard_dvars[n] > kOutlierStandardDvars ||
          frames[n].scores.has_failed()))
      continue;
    all.push_back({fmt::format("motion_outlier{:02}", outliers++), Values(frames.size())});
    all.back().values[n] = 1;
  }
  return all;
}

void write_confounds(const std::filesystem::path& path, const std::vector<Confound>& confounds) {
  std::vector<CsvRow> rows(1 + confounds.at(0).values.size());
  for (const auto& [name, values] : confounds) {
    rows[0].push_back(name);
    for (std::size_t n = 0; n < values.size(); ++n)
      rows[n + 1].push_back(std::isfinite(values[n]) ? csv_number(values[n] + 0.0) : "n/a");
  }
  std::string text;
  for (const CsvRow& row : rows) text += fmt::format("{}\n", fmt::join(row, "\t"));
  write_file_atomically(path, text);
}

}  // namespace voxwarp
