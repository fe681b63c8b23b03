#include "engine/groups/series.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"
#include "core/text.h"
#include "data/io/csv_file.h"
#include "data/io/formats/formats.h"
#include "data/io/input_set.h"
#include "data/scan.h"
#include "data/transform/files/transform_file.h"
#include "engine/groups/confounds.h"
#include "engine/groups/series_reference.h"
#include "engine/metrics/metric_table.h"
#include "engine/metrics/verdict.h"
#include "engine/optimisation/pyramid.h"
#include "engine/prediction/plan.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

constexpr double kDegree = std::numbers::pi / 180;
constexpr std::string_view kCorrectedFile = "corrected.nii.gz";
constexpr std::string_view kMotionFile = "motion.csv";

constexpr std::string_view kMeanFile = "mean.nii.gz";
constexpr std::string_view kConfoundsFile = "confounds.tsv";

fs::path folder_of(const fs::path& results, int frame) {
  return results / fmt::format("frame_{:04}", frame);
}

void set_frame(Image& series, int frame, const Image& values) {
  for (std::size_t n = 0; n < values.values.size(); ++n)
    series.values[n * series.channels + frame] = values.values[n];
}

/// Of the frames that were placed, or of all if none was.
Image mean_frame(const Image& series, const std::vector<CorrectedFrame>& frames) {
  std::vector<int> placed;
  for (const bool takes_all : {false, true}) {
    for (int n = 0; n < series.channels; ++n) {
      if (takes_all || !frames[n].scores.has_failed()) placed.push_back(n);
    }
    if (!placed.empty()) break;
  }
  Image mean = Image::filled(series.grid);
  for (std::size_t voxel = 0; voxel < mean.values.size(); ++voxel) {
    double sum = 0;
    for (const int n : placed) sum += series.values[voxel * series.channels + n];
    mean.values[voxel] = static_cast<float>(sum / static_cast<double>(placed.size()));
  }
  return mean;
}

/// An InputError if there are any that may not be replaced.
std::vector<fs::path> earlier_results(const SeriesRequest& request) {
  std::vector<fs::path> files;
  for (const auto name : {kMotionFile, kCorrectedFile, kMeanFile, kConfoundsFile, kReportFile})
    files.push_back(request.folder / name);
  for (int frame = 0; exists(folder_of(request.folder, frame)); ++frame) {
    for (const std::string_view name : {kAffineFile, kTransformFile})
      files.push_back(folder_of(request.folder, frame) / name);
  }
  std::erase_if(files, [](const fs::path& file) { return !exists(file); });
  const InputSet inputs({request.series, request.mask.value_or("")});
  for (const fs::path& file : files) {
    inputs.refuse_to_replace(file);
    if (!request.overwrites) {
      throw InputError(
          "there are earlier results, such as {}\n  choose another folder, or give --overwrite",
          file.string());
    }
  }
  return files;
}

Image read_series(const SeriesRequest& request) {
  Image series = read_volume(request.series);
  if (series.channels == 1 || is_picture(request.series)) {
    throw InputError(
        "{} is one volume\n  --series takes a 4D file; register two volumes with --fixed and "
        "--moving",
        request.series.string());
  }
  if (request.reference_frame < 0 || request.reference_frame >= series.channels) {
    throw InputError("--reference_frame is {}, and {} has the frames 0 to {}",
                     request.reference_frame, request.series.string(), series.channels - 1);
  }
  return series;
}

void write_motion(const fs::path& path, const std::vector<CorrectedFrame>& frames) {
  const Metric& likeness = metric_named("local_correlation");
  std::vector<CsvRow> rows{{"frame", "shift_x_mm", "shift_y_mm", "shift_z_mm", "turn_x_degrees",
                            "turn_y_degrees", "turn_z_degrees", "framewise_displacement_mm",
                            likeness.name_before(), std::string(likeness.name), "agreement",
                            "verdict"}};
  for (const auto& [motion, framewise_mm, scores] : frames) {
    CsvRow& row = rows.emplace_back(CsvRow{std::to_string(rows.size() - 1)});
    const auto& [shift, turn] = motion;
    for (const double value : {shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, framewise_mm,
                               scores[likeness.name_before()], scores[likeness.name],
                               scores[metric_named("agreement").name]})
      row.push_back(csv_number(value));
    row.push_back(verdict_on(scores));
  }
  write_csv(path, rows);
}

/// Places the frames of a series on its reference, and keeps the scores of each.
class FramePlacer {
 public:
  /// `series` must outlive it.
  FramePlacer(const SeriesRequest& request, const Image& series, Device& device)
      : request_(request),
        series_(series),
        device_(device),
        pipeline_(request.options.pipeline(true)),
        scores_(series.channels) {
    Scan reference{"the series " + request.series.string(),
                   series.channel(request.reference_frame)};
    if (request.mask) reference.mask = read_mask(*request.mask, reference);
    pair_.fixed = series_reference(series, std::move(reference), pipeline_, device);
  }

  /// Nothing if it does not match the reference. It starts where it lies, so that a spoiled frame
  /// misleads no other. If that is doubtful, it also starts where its neighbour ended.
  std::optional<PlacedFrame> place(int frame, const std::optional<Affine>& neighbour = {}) {
    if (scores_[frame].has_failed()) return std::nullopt;
    pair_.moving = {fmt::format("frame {} of {}", frame, request_.series.string()),
                    series_.channel(frame)};
    PlacedFrame placed = place_frame(pair_, pipeline_, device_);
    if (neighbour && !placed.scores.doubts().empty()) {
      PlacedFrame other = place_frame(pair_, pipeline_, device_, *neighbour);
      if (other.scores["agreement"] > placed.scores["agreement"]) placed = std::move(other);
    }
    scores_[frame] = placed.scores;
    return placed.scores.has_failed() ? std::nullopt : std::optional(std::move(placed));
  }

  /// The nearest frame that can be placed, or else no motion.
  PlacedFrame place_near(int frame) {
    for (int step = 0; step < 2 * series_.channels; ++step) {
      const int other = frame + (step % 2 == 0 ? step / 2 : -(step + 1) / 2);
      if (other < 0 || other >= series_.channels) continue;
      if (std::optional<PlacedFrame> placed = place(other)) return std::move(*placed);
    }
    return {};
  }

  const Scores& scores_of(int frame) const { return scores_[frame]; }
  /// On the grid of the series.
  std::optional<Image> mask() const {
    if (!pair_.fixed.mask) return std::nullopt;
    return resample(*pair_.fixed.mask, {}, series_.grid, {Interpolation::nearest});
  }

 private:
  const SeriesRequest& request_;
  const Image& series_;
  Device& device_;
  Pipeline pipeline_;
  Pair pair_;
  std::vector<Scores> scores_;
};

}  // namespace

RigidMotion RigidMotion::of(const Affine& map, const Vec3& about) {
  const auto [x, y, z] = orthogonal_factor(map.linear).columns;
  return {map(about) - about,
          (1 / kDegree) * Vec3{std::atan2(y.z, z.z), std::asin(std::clamp(-x.z, -1.0, 1.0)),
                               std::atan2(x.y, x.x)}};
}

double RigidMotion::distance_mm(const RigidMotion& other) const {
  constexpr double kHeadRadiusMm = 50;
  double sum = 0;
  for (int axis = 0; axis < 3; ++axis) {
    sum += std::abs(shift_mm[axis] - other.shift_mm[axis]) +
           kHeadRadiusMm * kDegree * std::abs(degrees[axis] - other.degrees[axis]);
  }
  return sum;
}

std::vector<CorrectedFrame> correct_series(const SeriesRequest& request, Device& device,
                                           const SeriesHooks& hooks) {
  const std::vector<fs::path> outdated = earlier_results(request);
  Image series = read_series(request);
  const Grid& grid = series.grid;
  const int count = series.channels;
  hooks.on_progress(0, count);
  FramePlacer placer(request, series, device);
  const PlacedFrame home = placer.place_near(request.reference_frame);
  const Transform from_home = home.transform.inverse();
  const bool has_linear_stage = request.options.stages.front() != StageName::deformable;

  StagedFiles files;
  std::vector<CorrectedFrame> frames(count);
  PlacedFrame latest;
  struct {
    double mm = -1;
    int frame = 0;
    Image image;
    Transform transform;
  } furthest;
  for (int frame = 0; frame < count; ++frame) {
    const bool is_home = frame == request.reference_frame;
    // A frame that cannot be placed stays with the one before it, and the first with the next.
    latest = is_home      ? home
             : frame == 0 ? placer.place_near(0)
                          : placer.place(frame, latest.linear).value_or(latest);
    const Transform transform = is_home ? Transform() : from_home.then(latest.transform);
    const Affine linear = is_home ? Affine{} : latest.linear * home.linear.inverse();
    const auto write = [&](std::string_view name, const Transform& own) {
      write_transform(files.stage(folder_of(request.folder, frame) / name), own, Convention::itk,
                      {grid}, grid.file_axes);
    };
    if (has_linear_stage) write(kAffineFile, Transform(linear));
    if (request.options.deforms()) write(kTransformFile, transform);
    const RigidMotion unmeasured{Vec3::all(NAN), Vec3::all(NAN)};
    frames[frame] = {has_linear_stage ? RigidMotion::of(linear, grid.centre_lps()) : unmeasured, 0,
                     placer.scores_of(frame)};
    if (frame > 0)
      frames[frame].framewise_mm = frames[frame].motion.distance_mm(frames[frame - 1].motion);
    const Image raw = series.channel(frame);
    if (const double mm = distance_mm(transform, {}, grid); mm > furthest.mm)
      furthest = {mm, frame, raw, transform};
    if (!is_home)
      set_frame(series, frame,
                warp_image(raw, transform, grid, {request.interpolation, request.fill, &device}));
    hooks.on_progress(frame + 1, count);
  }
  write_volume(files.stage(request.folder / kCorrectedFile), series);
  write_motion(files.stage(request.folder / kMotionFile), frames);
  const Image mean = mean_frame(series, frames);
  write_volume(files.stage(request.folder / kMeanFile), mean);
  const std::vector<Confound> confounds = confounds_of(series, mean, placer.mask(), frames);
  write_confounds(files.stage(request.folder / kConfoundsFile), confounds);
  hooks.write_report(
      files.stage(request.folder / kReportFile),
      {frames, confounds, furthest.frame, {{"", mean}, {"", furthest.image}}, furthest.transform});
  files.commit(outdated);
  return frames;
}

Image warp_series(const Image& series, const fs::path& name, const fs::path& motion,
                  const Transform& transform, const Grid& grid, const WarpOptions& options) {
  std::vector<fs::path> files;
  for (int frame = 0;; ++frame) {
    const fs::path own = folder_of(motion, frame);
    const fs::path file = own / (exists(own / kTransformFile) ? kTransformFile : kAffineFile);
    if (!exists(file)) break;
    files.push_back(file);
  }
  if (std::ssize(files) != series.channels) {
    throw InputError(
        "{} holds the motion of {}, and {} has {}\n  give --motion the folder that register "
        "--series wrote for this series",
        motion.string(), counted(files.size(), "frame"), name.string(), series.channels);
  }
  if (std::error_code missing; equivalent(name, motion / kCorrectedFile, missing))
    throw InputError(
        "{} is already corrected for motion\n  give --image the raw series, or leave out --motion",
        name.string());
  if (exists(motion / kMeanFile) &&
      !same_grid(read_volume(motion / kMeanFile).grid, series.grid, 0.1))
    throw InputError(
        "{} is not the series whose motion is in {}: their grids differ\n  give --image the file "
        "that register --series was given",
        name.string(), motion.string());

  Image warped = Image::filled(grid, 0, series.channels);
  warped.timing = series.timing;
  for (int frame = 0; frame < series.channels; ++frame) {
    const Transform whole = transform.then(read_transform(files[frame]));
    set_frame(warped, frame, warp_image(series.channel(frame), whole, grid, options));
  }
  return warped;
}

}  // namespace voxwarp
