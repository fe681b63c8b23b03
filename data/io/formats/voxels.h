// What the formats share: sizes, number types and the order of values.
#pragma once

#include <bit>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "data/io/atomic_file.h"
#include "data/io/input_file.h"
#include "data/volume.h"

namespace voxwarp {

enum class NumberType { u8, i8, u16, i16, u32, i32, u64, i64, f32, f64 };

int size_of(NumberType type);

/// Keeps the ids of a label map that are too large for a float, while its values are decoded.
class LargeIds {
 public:
  /// A float that stands for `id` until renumber().
  float stand_in(LabelId id);
  bool empty() const { return stand_ins_.empty(); }
  /// Whether there were more of them than a label map may have.
  bool overflows() const;
  /// Gives `label` its large_ids, if there were any.
  void renumber(Image& label) const;

 private:
  std::map<LabelId, float> stand_ins_;
};

/// How a file holds its values: value = slope * number + intercept.
struct Encoding {
  NumberType type = NumberType::f32;
  std::endian order = std::endian::native;
  double slope = 1;
  double intercept = 0;
  /// Null unless the values are read as ids.
  LargeIds* ids = nullptr;
};

/// Fills `values` from as many numbers at `bytes`.
void decode(const char* bytes, const Encoding& encoding, std::span<float> values);

/// A volume without values, from the sizes of a file's axes. Those after the third become channels.
/// An InputError about `name` if a size is not positive or a limit is passed.
Image volume_of_sizes(const std::string& name, std::vector<Index> sizes);

inline Index value_count(const Image& volume) { return volume.extent().voxels() * volume.channels; }

/// Puts values in the volume's own order that are in that of [plane][voxel][rest of the channels].
void interleave_planes(Image& volume, int planes);

/// Reads the values of `volume` from a file that holds one whole channel after another. Memory is
/// touched only as values arrive. The caller reads what follows them, and then verifies the file.
void read_planes(InputFile& file, const Encoding& encoding, Image& volume);

/// The bytes of the values as little-endian numbers of `type`: in the volume's own order, or one
/// whole channel after another. `volume` must outlive the result.
Blocks encode(const Image& volume, NumberType type, bool as_planes);

}  // namespace voxwarp
