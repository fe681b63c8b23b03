#include "data/volume_content.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "data/io/limits.h"
#include "data/volume.h"

namespace voxwarp {
namespace {

constexpr float kAir = -1000;

/// What the voxels of one value touch, counted in faces.
struct Contacts {
  Index same = 0;
  /// With any other value but zero.
  Index other = 0;
  /// Of those, the ones with the next whole number up or down.
  Index adjacent = 0;
  Index zero = 0;

  /// Even a cube of 2x2x2 among other regions has half of its faces inside it.
  bool is_region() const { return 3 * same >= 2 * other; }
  bool is_contour_of_ramp() const { return 2 * adjacent > other + zero; }
};

/// For each value but zero. Empty if there are more of them than a label map may have.
std::unordered_map<float, Contacts> contacts_in(const Image& image) {
  std::unordered_map<float, Contacts> contacts;
  const Extent extent = image.extent();
  float latest = 0;
  Contacts* own = nullptr;
  for (Index n = 0; n < std::ssize(image.values); ++n) {
    const float value = image.values[n];
    if (value == 0) continue;
    if (value != latest) own = &contacts[latest = value];
    if (std::ssize(contacts) > kMostLabelIds) return {};
    Index rest = n / image.channels;
    for (int axis = 0; axis < 3; rest /= extent[axis++]) {
      for (const int side : {-1, 1}) {
        const Index place = rest % extent[axis] + side;
        if (place < 0 || place == extent[axis]) continue;
        const float neighbour = image.values[n + side * extent.stride(axis) * image.channels];
        ++(neighbour == value ? own->same : neighbour == 0 ? own->zero : own->other);
        own->adjacent += neighbour != 0 && std::abs(neighbour - value) == 1 ? 1 : 0;
      }
    }
  }
  return contacts;
}

}  // namespace

// Phase maps and differences go far below zero too. But they have no peak at air's value, and go as
// far above.
float background_of(const Image& image, int channel) {
  constexpr Index kSamples = 200'000;
  Index samples = 0;
  Index dark = 0;
  Index bright = 0;
  Index at_air = 0;
  Index above_air = 0;
  const Index voxels = image.extent().voxels();
  // An odd stride does not keep to a few columns of a volume whose sides are powers of two.
  for (Index voxel = 0; voxel < voxels; voxel += voxels / kSamples | 1, ++samples) {
    const float value = image.values[voxel * image.channels + channel];
    dark += looks_like_ct(value) ? 1 : 0;
    bright += looks_like_ct(-value) ? 1 : 0;
    at_air += value >= -1100 && value < -800 ? 1 : 0;
    above_air += value >= -800 && value < -500 ? 1 : 0;
  }
  return 200 * dark >= samples && (at_air > 2 * above_air || dark > 3 * bright) ? kAir : 0;
}

// Each value has one vote, so that a scan's large constant background does not decide.
bool looks_like_labels(const Image& image) {
  constexpr Index kFewIds = 16;
  constexpr Index kLevelsOfARamp = 32;

  if (!has_whole_values(image)) return false;
  const std::unordered_map<float, Contacts> contacts = contacts_in(image);
  const Index count = std::ssize(contacts);
  if (count == 0) return false;
  if (count <= kFewIds && std::ssize(image.values) >= kFewIds * count) return true;
  const auto holds_for_most = [&](bool (Contacts::*property)() const) {
    return 2 * std::ranges::count_if(
                   contacts, [&](const auto& entry) { return (entry.second.*property)(); }) >
           count;
  };
  // A smooth scan in few bits has patches of one value too, but each lies between its neighbours.
  return holds_for_most(&Contacts::is_region) &&
         !(count > kLevelsOfARamp && holds_for_most(&Contacts::is_contour_of_ramp));
}

}  // namespace voxwarp
