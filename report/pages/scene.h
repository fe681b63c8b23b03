// What the viewer shows of one pair or scan, in the JSON that volumes.js describes and reads.
#pragma once

#include <functional>
#include <string>

#include "report/pages/framing.h"

namespace voxwarp {

enum class Detail {
  /// One small slice in each direction: about 40 kB.
  slices,
  /// Every slice, as sharp as kMostSceneBytes allows.
  whole,
};

constexpr std::size_t kMostSceneBytes = 2'600'000;

/// It refers to the images that it is given, which must outlive it.
class Scene {
 public:
  /// `has_sides` is false for a scan whose file does not say which way the patient lies.
  Scene(Frame frame, bool has_sides) : frame_(frame), has_sides_(has_sides) {}

  const Frame& frame() const { return frame_; }

  /// Its first channel, or with `is_colour` its red, green and blue from 0 to 255.
  void add_scan(const std::string& name, const Image& image, const Transform& transform,
                bool is_colour = false);
  /// A stack's masks have the ids that metrics.csv gives them.
  void add_label(const std::string& name, const Image& label, const Transform& transform);
  /// `share_at` gives a place's colour on the map's scale from 0 to 1, a negative number for a
  /// fold, or NaN for none. It is asked only where `tissue` has some.
  void add_map(const std::string& name, const Image& tissue,
               std::function<double(const Vec3& lps)> share_at);
  /// A lattice over the frame, and where `bend` takes it.
  void add_lattice(const Transform& bend);
  void add_points(const std::string& name, const Points& lps);
  void add_number(const std::string& name, double value);

  std::string json(Detail detail) const;

 private:
  /// The JSON of its values on a grid, which it may coarsen.
  using Layer = std::function<std::string(const Grid&)>;

  std::string block_json(const Grid& grid, const ViewAxes& axes) const;
  std::string with_blocks(const std::vector<std::string>& blocks, bool scrolls) const;

  Frame frame_;
  bool has_sides_;
  std::vector<std::pair<std::string, Layer>> layers_;
  /// More of the JSON's members.
  std::string extras_;
};

}  // namespace voxwarp
