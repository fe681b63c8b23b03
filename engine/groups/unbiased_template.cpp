#include "engine/groups/unbiased_template.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.h"
#include "core/text.h"
#include "data/statistics.h"
#include "data/transform/files/transform_file.h"
#include "data/volume_content.h"
#include "engine/optimisation/pyramid.h"
#include "engine/prediction/result_folder.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

/// The spacing of each deformable round, in the template's.
constexpr std::array kCoarseness{3.0, 2.0, 1.5, 1.0};

Matrix3 mean_of(const std::vector<Matrix3>& matrices) {
  Matrix3 mean = Matrix3::diagonal({});
  for (const Matrix3& matrix : matrices) {
    for (int axis = 0; axis < 3; ++axis)
      mean.columns[axis] =
          mean.columns[axis] + (1 / static_cast<double>(matrices.size())) * matrix.columns[axis];
  }
  return mean;
}

/// Of each voxel, over the images that are not NaN there.
class MeanImage {
 public:
  void add(const Image& image, float gain = 1) {
    if (counts_.empty()) sum_ = Image::filled(image.grid, 0, image.channels);
    counts_.resize(image.values.size());
    for (std::size_t n = 0; n < counts_.size(); ++n) {
      if (std::isnan(image.values[n])) continue;
      sum_.values[n] += image.values[n] / gain;
      ++counts_[n];
    }
  }

  const std::vector<float>& counts() const { return counts_; }

  /// Where there is none, the lowest of the rest.
  Image mean() const {
    Image mean = sum_;
    float lowest = HUGE_VALF;
    for (std::size_t n = 0; n < counts_.size(); ++n)
      lowest = std::fmin(lowest, mean.values[n] /= counts_[n]);
    for (float& value : mean.values) value = std::isnan(value) ? lowest : value;
    return mean;
  }

 private:
  Image sum_;
  std::vector<float> counts_;
};

}  // namespace

UnbiasedTemplate::UnbiasedTemplate(const PredictionPlan& plan, const RegisterOptions& options,
                                   const Registrar& network, Device& device,
                                   const OnProgress& on_progress)
    : device_(device), folder_(plan.folder) {
  survey(plan);
  const bool deforms = network || options.deforms();
  const auto rounds = static_cast<int>(2 + (deforms ? kCoarseness.size() : 1));
  count_registration_ = [&on_progress, done = 0,
                         total = rounds * static_cast<int>(members_.size())]() mutable {
    on_progress(++done, total);
  };
  // The first round needs some scan to go by. Its pose and size are then averaged away.
  image_ = read_image(members_[members_.size() / 2].source);
  linear_round(options, true);
  linear_round(options, false);
  if (!deforms) linear_round(options, false);
  for (std::size_t n = 0; deforms && n < kCoarseness.size(); ++n)
    deformable_round(options, kCoarseness[n], network);
}

void UnbiasedTemplate::survey(const PredictionPlan& plan) {
  for (const PairTask& task : plan.pairs) {
    const Image image = read_image(task.files.moving.image);
    const IntensityMap range = fit_intensity_maps(image, {IntensityScaling::Kind::foreground})[0];
    const std::string_view bytes(reinterpret_cast<const char*>(image.values.data()),
                                 image.values.size() * sizeof(float));
    // A CT's units are the same in every scan.
    members_.push_back({task.files.moving.image, image.grid, digest_of(bytes) + task.files.id,
                        looks_like_ct(range.origin) ? 1 : range.width});
    if (thin_axis(image.grid).has_value() != thin_axis(members_[0].grid).has_value()) {
      throw InputError("only one of {} and {} is a slice\n  a template is of slices, or of volumes",
                       to_string(members_[0].source), to_string(members_.back().source));
    }
  }
  std::ranges::sort(members_, {}, [](const Member& member) {
    return std::pair(volume_mm3(member.grid), member.digest);
  });
  const auto usual = static_cast<float>(median_of(members_, &Member::gain));
  for (Member& member : members_) member.gain /= usual;
}

void UnbiasedTemplate::choose_grid(const Grid& first) {
  image_.grid = nearest_orthogonal(first);
  if (thin_axis(first)) {
    image_.grid.voxel_to_lps.offset =
        image_.grid.voxel_to_lps.offset +
        members_[members_.size() / 2].linear.inverse()(first.centre_lps()) - first.centre_lps();
    return;
  }
  const double mm = to_significant_digits(
      median_of(members_, [](const Member& member) { return spacing_for(member.grid); }), 3);
  image_.grid = {{}, {Matrix3::diagonal(Vec3::all(mm)), {}}};
  const auto box_of = [](const Member& member) {
    return carried({Vec3::all(-0.5), Vec3::of(member.grid.extent) - Vec3::all(0.5)},
                   member.linear.inverse() * member.grid.voxel_to_lps);
  };
  for (int axis = 0; axis < 3; ++axis) {
    const double low =
        -median_of(members_, [&](const Member& member) { return -box_of(member).low[axis]; });
    const double high =
        median_of(members_, [&](const Member& member) { return box_of(member).high[axis]; });
    image_.grid.extent[axis] = std::max(2, static_cast<int>(std::ceil((high - low) / mm)));
    image_.grid.voxel_to_lps.offset[axis] = static_cast<float>(low + mm / 2);
  }
}

void UnbiasedTemplate::recentre(StageName freest) {
  std::vector<Matrix3> maps;
  std::vector<Matrix3> turns;
  std::vector<Matrix3> stretches;
  const Vec3 middle = image_.grid.centre_lps();
  Vec3 mean_middle;
  for (const Member& member : members_) {
    turns.push_back(orthogonal_factor(maps.emplace_back(member.linear.linear)));
    stretches.push_back(turns.back().transposed() * maps.back());
    mean_middle = mean_middle + (1 / static_cast<double>(members_.size())) * member.linear(middle);
  }
  // The plain mean of turns that differ widely is no turn, and would inflate the template.
  const bool are_alike = mean_of(turns).determinant() > 0.9;
  const Matrix3 turn = are_alike ? orthogonal_factor(mean_of(turns)) : Matrix3{};
  const Matrix3 mean =
      are_alike && freest >= StageName::affine ? mean_of(maps) : turn * mean_of(stretches);
  const Affine back = Affine{mean, mean_middle - mean * middle}.inverse();
  for (Member& member : members_) member.linear = member.linear * back;
}

void UnbiasedTemplate::linear_round(RegisterOptions options, bool is_first) {
  options.deformable.steps = 0;
  for (Member& member : members_) {
    const Pair pair = pair_with(member);
    const auto start = is_first ? std::nullopt : std::optional(Transform(member.linear));
    member.linear = register_pair(pair, options, device_, start).transform.as_affine().value();
  }
  recentre(options.stages.back());
  if (is_first) choose_grid(image_.grid);
  average();
}

void UnbiasedTemplate::deformable_round(RegisterOptions options, double coarseness,
                                        const Registrar& network) {
  const Grid grid = image_.grid;
  options.stages = {StageName::deformable};
  options.deformable.spacing_mm =
      coarseness * options.deformable.spacing_mm.value_or(spacing_for(grid, 8e6));
  MeanImage bends;
  for (Member& member : members_) {
    const Pair pair = pair_with(member);
    const Transform linear(member.linear);
    const Transform whole = network ? network(pair).transform.value()
                                    : register_pair(pair, options, device_, linear).transform;
    const Image bend = whole.then(linear.inverse()).as_field(grid, &device_);
    bends.add(bend);
    if (member.bend_file.empty())
      member.bend_file =
          scratch_.stage(folder_ / fmt::format("bend_{}.nii", &member - members_.data()));
    write_field(member.bend_file, bend);
  }
  straightening_ = Transform::displacement(
      Transform::displacement(bends.mean(), Beyond::nearest).inverse().as_field(grid, &device_),
      Beyond::nearest);
  average();
}

Transform UnbiasedTemplate::transform_of(const Member& member) const {
  Transform linear(member.linear);
  if (member.bend_file.empty()) return linear;
  return straightening_.then(Transform::displacement(read_field(member.bend_file), Beyond::nearest))
      .then(linear);
}

void UnbiasedTemplate::average() {
  MeanImage mean;
  for (const Member& member : members_)
    mean.add(resample(read_image(member.source), transform_of(member), image_.grid,
                      {.fill = NAN, .device = &device_}),
             member.gain);
  image_ = mean.mean();
  coverage_ = mean.counts();
}

Image UnbiasedTemplate::image(std::optional<float> fill) const {
  Image filled = image_;
  const float value = fill ? *fill : background_of(image_);
  for (std::size_t n = 0; n < coverage_.size(); ++n) {
    if (coverage_[n] == 0) filled.values[n] = value;
  }
  return filled;
}

Pair UnbiasedTemplate::pair_with(const Member& member) {
  count_registration_();
  return {{"the template", image_}, read_scan(ScanFiles{member.source})};
}

Registration UnbiasedTemplate::registration_of(const Pair& pair) const {
  const Member& member = *std::ranges::find(
      members_, pair.moving.name, [](const Member& own) { return to_string(own.source); });
  return {.start = align(pair, Alignment::centre),
          .transform = transform_of(member),
          .linear = member.linear};
}

}  // namespace voxwarp
