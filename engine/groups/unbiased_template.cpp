#include "engine/groups/unbiased_template.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "data/io/input_set.h"
#include "data/statistics.h"
#include "data/volume_content.h"
#include "engine/groups/label_fusion.h"
#include "engine/groups/mean_image.h"
#include "engine/metrics/scorer.h"
#include "engine/metrics/verdict.h"
#include "engine/optimisation/pyramid.h"
#include "engine/optimisation/working_pair.h"
#include "engine/prediction/trained_network.h"

namespace voxwarp {
namespace {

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

/// The velocity whose flow is `bend`: `known`, and to first order whatever its flow leaves out,
/// which is a stage's detail or all of a network's field.
Image logarithm_of(Image bend, const std::optional<Image>& known, Device& device) {
  if (!known) return bend;
  const Image velocity =
      Transform::displacement(*known, Beyond::nearest).as_field(bend.grid, &device);
  const Image flow = Transform::velocity(*known).as_field(bend.grid, &device);
  for (std::size_t n = 0; n < bend.values.size(); ++n)
    bend.values[n] += velocity.values[n] - flow.values[n];
  return bend;
}

/// The largest group of turns that differ little. The plain mean of turns that differ widely is no
/// turn, and would inflate the template.
std::vector<Matrix3> largest_group(const std::vector<Matrix3>& turns) {
  std::vector<Matrix3> largest;
  for (const Matrix3& turn : turns) {
    std::vector<Matrix3> near;
    // The mean of two turns 45 degrees apart has this determinant.
    std::ranges::copy_if(turns, std::back_inserter(near), [&](const Matrix3& other) {
      return mean_of({turn, other}).determinant() > 0.85;
    });
    if (near.size() > largest.size()) largest = std::move(near);
  }
  return largest;
}

/// With a mask in place of its NaNs, unless it has nothing else.
std::optional<Scan> masked(Image image) {
  Image mask = Image::filled(image.grid, 1);
  float lowest = HUGE_VALF;
  for (const float value : image.values) lowest = std::fmin(lowest, value);
  if (lowest == HUGE_VALF) return std::nullopt;
  for (std::size_t n = 0; n < mask.values.size(); ++n) {
    if (!std::isnan(image.values[n])) continue;
    image.values[n] = lowest;
    mask.values[n] = 0;
  }
  return Scan{.image = std::move(image), .mask = std::move(mask)};
}

/// With NaN where it is not known.
Image known_part(Scan scan) {
  const std::optional<Image> known = WorkingScan(scan, {}).known();
  for (std::size_t n = 0; known && n < known->values.size(); ++n) {
    if (known->values[n] == 0) scan.image.values[n] = NAN;
  }
  return std::move(scan.image);
}

}  // namespace

UnbiasedTemplate::UnbiasedTemplate(const std::vector<Source>& scans, Device& device)
    : device_(device) {
  for (const Source& scan : scans) {
    const Image image = scan.read();
    const IntensityMap range = fit_intensity_maps(image, {IntensityScaling::Kind::foreground})[0];
    const std::string_view bytes(reinterpret_cast<const char*>(image.values.data()),
                                 image.values.size() * sizeof(float));
    // A CT's units are the same in every scan.
    members_.push_back({scan, image.grid, digest_of(bytes) + scan.name,
                        looks_like_ct(range.origin) ? 1 : range.width});
    if (thin_axis(image.grid).has_value() != thin_axis(members_[0].grid).has_value()) {
      throw InputError("only one of {} and {} is a slice\n  a template is of slices, or of volumes",
                       members_[0].source.name, scan.name);
    }
  }
  std::ranges::sort(members_, {}, [](const Member& member) {
    return std::pair(volume_mm3(member.grid), member.digest);
  });
  const auto usual = static_cast<float>(median_of(members_, &Member::gain));
  for (Member& member : members_) member.gain /= usual;
  image_ = members_[members_.size() / 2].source.read();
}

void UnbiasedTemplate::build(RegisterOptions options, const std::optional<Model>& network,
                             TemplateJournal journal, const OnProgress& on_progress) {
  journal_ = std::move(journal);
  const bool deforms = network || options.deforms();
  const int linear_rounds = deforms ? 2 : 3;
  auto total =
      static_cast<int>((linear_rounds + (deforms ? kCoarseness.size() : 0)) * members_.size());
  on_finding_ = [on_progress, total](int done) { on_progress(done, total); };
  RegisterOptions linear = options;
  linear.deformable.steps = 0;
  const bool is_affine = options.stages.back() >= StageName::affine;
  linear_round(linear.pipeline(false), is_affine);
  // If few scans match the one that it started as, that one may be of something else.
  const auto matches = [](const Member& member) { return shows_correspondence(member.evidence); };
  if (members_.size() > 2 && 2 * std::ranges::count_if(members_, matches) <= std::ssize(members_)) {
    total += static_cast<int>(members_.size());
    on_finding_ = [on_progress, total](int done) { on_progress(done, total); };
    std::swap(members_[members_.size() / 2], members_[members_.size() / 2 - 1]);
    image_ = members_[members_.size() / 2].source.read();
    coverage_.clear();
    linear_round(linear.pipeline(false), is_affine);
  }
  for (int round = 1; round < linear_rounds; ++round)
    linear_round(linear.pipeline(true), is_affine);
  check_against_each_other();
  options.stages = {StageName::deformable};
  options.deformable.seeks_small_changes = true;
  const double finest_mm = options.deformable.spacing_mm.value_or(spacing_for(image_.grid, 8e6));
  Pipeline learnt;
  if (network) {
    // A mean of scans is unlike any one that the network has seen, so it must not give way.
    const LoadedNetwork& loaded = *network->network().network;
    const bool refines = loaded.calibration.winner != Calibration::Winner::network;
    learnt =
        LoadedNetwork::pipeline(network->network(), refines ? loaded.refinement : std::nullopt);
  }
  for (std::size_t round = 0; deforms && round < kCoarseness.size(); ++round) {
    options.deformable.spacing_mm = kCoarseness[round] * finest_mm;
    deformable_round(network ? learnt : options.pipeline(true), !network,
                     kCoarseness[round] * spacing_for(image_.grid));
    if (round == 0 || round + 1 == kCoarseness.size()) check_against_each_other();
  }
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
    const auto low_of = [&](const Member& member) { return -box_of(member).low[axis]; };
    const auto high_of = [&](const Member& member) { return box_of(member).high[axis]; };
    const double usual_size = median_of(members_, low_of) + median_of(members_, high_of);
    // As far as most scans reach, or as far as any if that is much further: then the rest are
    // short.
    const auto reach = [&](const auto& end_of) {
      const double usual = median_of(members_, end_of);
      double beyond = 0;
      for (const Member& member : members_) {
        if (shows_correspondence(member.evidence))
          beyond = std::max(beyond, end_of(member) - usual);
      }
      return usual + (beyond > 0.15 * usual_size ? std::min(beyond, 0.6 * usual_size) : 0);
    };
    const double low = -reach(low_of);
    const double high = reach(high_of);
    image_.grid.extent[axis] = std::max(2, static_cast<int>(std::ceil((high - low) / mm)));
    image_.grid.voxel_to_lps.offset[axis] = static_cast<float>(low + mm / 2);
  }
}

void UnbiasedTemplate::recentre(bool is_affine) {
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
  const std::vector<Matrix3> most = largest_group(turns);
  const bool are_alike = most.size() == turns.size() && mean_of(turns).determinant() > 0.9;
  const Matrix3 turn = orthogonal_factor(mean_of(most));
  const Matrix3 mean = are_alike && is_affine ? mean_of(maps) : turn * mean_of(stretches);
  const Affine back = Affine{mean, mean_middle - mean * middle}.inverse();
  for (Member& member : members_) member.linear = member.linear * back;
}

void UnbiasedTemplate::linear_round(const Pipeline& pipeline, bool is_affine) {
  const bool is_first = coverage_.empty();
  for (Member& member : members_) {
    const Finding finding = next_finding([&] {
      const Registration found = register_to(member, pipeline, !is_first);
      return Finding{found.transform.value().as_affine().value(),
                     found.stages.empty() ? Evidence{} : found.stages.back().evidence};
    });
    member.linear = finding.linear;
    member.evidence = finding.evidence;
  }
  recentre(is_affine);
  if (is_first) choose_grid(image_.grid);
  average();
}

void UnbiasedTemplate::deformable_round(const Pipeline& pipeline, bool starts_from_linear,
                                        double spacing_mm) {
  const Grid grid =
      spacing_mm > spacing_for(image_.grid) ? at_spacing(image_.grid, spacing_mm) : image_.grid;
  MeanImage back;
  for (Member& member : members_) {
    member.bend = findings_;
    Finding finding = next_finding([&] {
      const Registration found = register_to(member, pipeline, starts_from_linear);
      const Transform bend = found.transform.value().then(Transform(member.linear.inverse()));
      return Finding{{},
                     found.held_out.value_or(Evidence{}),
                     bend.as_field(grid, &device_),
                     starts_from_linear ? found.stages.back().velocity : std::nullopt};
    });
    member.evidence = finding.evidence;
    if (!is_set_aside(member))
      back.add(logarithm_of(std::move(finding.bend).value(), finding.velocity, device_), -1);
  }
  straightening_ = back.counts().empty() ? Transform() : Transform::velocity(back.mean());
  average();
}

Transform UnbiasedTemplate::transform_of(const Member& member) const {
  Transform linear(member.linear);
  if (!member.bend) return linear;
  return straightening_.then(Transform::displacement(journal_.bend(*member.bend), Beyond::nearest))
      .then(linear);
}

Image UnbiasedTemplate::on_template(const Member& member) const {
  return resample(known_part({member.source.name, member.source.read()}), transform_of(member),
                  image_.grid, {.fill = NAN, .device = &device_});
}

bool UnbiasedTemplate::is_set_aside(const Member& member) const {
  return member.is_stranger &&
         2 * std::ranges::count(members_, true, &Member::is_stranger) < std::ssize(members_);
}

void UnbiasedTemplate::check_against_each_other() {
  MeanImage all;
  for (const Member& member : members_) all.add(on_template(member), member.gain);
  bool has_changed = false;
  for (Member& member : members_) {
    const Image own = on_template(member);
    const std::optional<Scan> others = masked(all.without(own, member.gain));
    const std::optional<Scan> scan = masked(own);
    const Evidence found =
        others && scan ? evidence_of({*others, *scan}, {}, device_) : Evidence{0, 0};
    if (!(member.evidence.agreement < found.agreement)) member.evidence = found;
    const bool is_stranger = !shows_correspondence(member.evidence);
    has_changed |= std::exchange(member.is_stranger, is_stranger) != is_stranger;
  }
  if (has_changed) average();
}

void UnbiasedTemplate::average() {
  MeanImage mean;
  for (const Member& member : members_) {
    if (!is_set_aside(member)) mean.add(on_template(member), member.gain);
  }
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

Image UnbiasedTemplate::label(const std::vector<LabelId>& ids) const {
  const Scan mean{"the template", image_};
  // Each label stays on its own scan's anatomy, so that its volume there is its own.
  LabelFusion fusion(mean, ids, device_, LabelFusion::Search::none);
  const bool has_others = std::ranges::any_of(
      members_, [&](const Member& own) { return own.source.read_label && !is_set_aside(own); });
  for (const Member& member : members_) {
    const auto& [name, read, read_label] = member.source;
    if (read_label && !(has_others && is_set_aside(member)))
      fusion.add({name, read(), read_label()}, transform_of(member));
  }
  return fusion.result().label;
}

Finding UnbiasedTemplate::next_finding(const std::function<Finding()>& find) {
  on_finding_(findings_ + 1);
  return journal_.recall(findings_++, find);
}

Registration UnbiasedTemplate::register_to(const Member& member, const Pipeline& pipeline,
                                           bool starts_from_linear) const {
  Scan mean{"the template", image_};
  if (std::ranges::count(coverage_, 0.0F) > 0 && image_.channels == 1) {
    mean.mask = Image::filled(image_.grid);
    std::ranges::transform(coverage_, mean.mask->values.begin(),
                           [](float count) { return std::min(count, 1.0F); });
  }
  return pipeline.run({std::move(mean), {member.source.name, member.source.read()}}, device_,
                      starts_from_linear ? std::optional(Transform(member.linear)) : std::nullopt);
}

Registration UnbiasedTemplate::registration_of(const std::string& name) const {
  const Member& member =
      *std::ranges::find(members_, name, [](const Member& own) { return own.source.name; });
  return {.transform = transform_of(member), .linear = member.linear, .held_out = member.evidence};
}

}  // namespace voxwarp
