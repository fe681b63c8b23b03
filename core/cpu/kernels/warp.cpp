// With one channel the vector lanes hold voxels, and otherwise the channels of one voxel.
#include "core/cpu/kernels/fused.h"

#include <cmath>
#include <utility>
#include <vector>

#include "core/cpu/kernels/field_lookup.h"
#include "core/cpu/kernels/tuned.h"
#include "core/cpu/matrix_product.h"
#include "core/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/kernels/warp.cpp"
#include <hwy/foreach_target.h>

#include "core/cpu/kernels/cells_inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxwarp::cpu::HWY_NAMESPACE {
namespace {

using Quad = hn::CappedTag<float, 4>;

struct CornerWeights {
  HWY_INLINE explicit CornerWeights(const Cells& cells) {
    for (int at = 0; at < cells.count(); at += kLanes<Floats>) {
      VOXWARP_UNROLLED
      for (int corner = 0; corner < 8; ++corner)
        hn::Store(cells.weight(at, corner), Floats(), of[corner] + at);
    }
  }

  HWY_ALIGN float of[8][Cells::kMost];
};

/// The floats from a cell's first corner to each of the others.
struct CornerSteps {
  HWY_INLINE CornerSteps(const Cells& cells, Index channels) {
    for (int corner = 0; corner < 8; ++corner) to[corner] = cells.step(corner) * channels;
  }

  Index to[8];
};

HWY_INLINE void interpolate_voxels(const Cells& cells, const CornerValues& corners, float* out) {
  for (int at = 0; at < cells.count(); at += kLanes<Floats>) {
    V values[8];
    corners.load(at, values);
    V sum = hn::Zero(Floats());
    VOXWARP_UNROLLED
    for (int corner = 0; corner < 8; ++corner)
      sum = hn::MulAdd(cells.weight(at, corner), values[corner], sum);
    store_first(Floats(), sum, cells.count() - at, out + at);
  }
}

/// Lanes beyond a voxel's channels spill into the next voxel, which then overwrites them.
template <class D>
HWY_NOINLINE void interpolate_channels(D d, const Cells& cells, const float* sample, Index channels,
                                       float* out) {
  const CornerWeights weights(cells);
  const CornerSteps steps(cells, channels);
  const Index count = cells.count();
  for (Index c = 0; c < channels; c += kLanes<D>) {
    for (Index at = 0; at < count; ++at) {
      const float* cell = sample + cells.offset(static_cast<int>(at)) * channels + c;
      auto sum = hn::Zero(d);
      VOXWARP_UNROLLED
      for (int corner = 0; corner < 8; ++corner) {
        sum = hn::MulAdd(hn::Set(d, weights.of[corner][at]), hn::LoadU(d, cell + steps.to[corner]),
                         sum);
      }
      store_first(d, sum, (count - at) * channels - c, out + at * channels + c);
    }
  }
}

/// For each corner and voxel, the dot product of the corner's channels with a gradient, in four
/// parts by the channel modulo 4. `load` adds the parts, and ignores those beyond the channels.
struct CornerProducts {
  HWY_NOINLINE void multiply(const Cells& cells, const float* sample, Index channels,
                             const float* upstream) {
    const Quad d;
    const CornerSteps steps(cells, channels);
    for (int at = 0, count = cells.count(); at < count; ++at, upstream += channels) {
      const float* cell = sample + cells.offset(at) * channels;
      for (int lane = 0; lane < 4; lane += kLanes<Quad>) {
        hn::Vec<Quad> sums[8];
        VOXWARP_UNROLLED
        for (auto& sum : sums) sum = hn::Zero(d);
        Index c = lane;
        do {
          const auto factor = hn::LoadU(d, upstream + c);
          VOXWARP_UNROLLED
          for (int corner = 0; corner < 8; ++corner) {
            sums[corner] =
                hn::MulAdd(factor, hn::LoadU(d, cell + steps.to[corner] + c), sums[corner]);
          }
        } while ((c += 4) < channels);
        VOXWARP_UNROLLED
        for (int corner = 0; corner < 8; ++corner)
          hn::Store(sums[corner], d, parts[corner] + 4 * at + lane);
      }
    }
  }

  HWY_INLINE void load(int at, Index channels, V (&values)[8]) const {
    VOXWARP_UNROLLED
    for (int corner = 0; corner < 8; ++corner) {
      V part[4];
      hn::LoadInterleaved4(Floats(), parts[corner] + 4 * at, part[0], part[1], part[2], part[3]);
      values[corner] = part[0] + part[1];
      if (channels > 2) values[corner] = values[corner] + part[2];
      if (channels > 3) values[corner] = values[corner] + part[3];
    }
  }

  HWY_ALIGN float parts[8][4 * Cells::kMost + kLineFloats] = {};
};

/// Adds to the voxels [begin, end) of one sample's totals, which are `width` floats each.
template <class D>
HWY_NOINLINE void scatter_block(D d, const Cells& cells, const float* upstream, Index channels,
                                Index width, float* totals, Index begin, Index end) {
  const CornerWeights weights(cells);
  const CornerSteps steps(cells, width);
  const Index plane = cells.step(4);
  for (Index c = 0; c < width; c += kLanes<D>) {
    for (int at = 0, count = cells.count(); at < count; ++at) {
      const Index offset = cells.offset(at);
      const auto amount = hn::LoadU(d, upstream + at * channels + c);
      VOXWARP_UNROLLED
      for (int side = 0; side < 2; ++side) {
        if (offset + side * plane < begin || offset + side * plane >= end) continue;
        VOXWARP_UNROLLED
        for (int corner = 4 * side; corner < 4 * side + 4; ++corner) {
          float* total = totals + offset * width + c + steps.to[corner];
          hn::StoreU(hn::MulAdd(hn::Set(d, weights.of[corner][at]), amount, hn::LoadU(d, total)), d,
                     total);
        }
      }
    }
  }
}

}  // namespace

void warp_strips(const FieldLookup& lookup, const kernels::Warp<float>& kernel, Index begin,
                 Index end) {
  const Shape& volume = kernel.sampling.volume;
  Cells cells(lookup);
  CornerValues corners;
  for (Index strip = begin; strip < end; ++strip) {
    cells.for_each_block_of_strip<false>(strip, [&]() HWY_ATTR {
      const float* sample = kernel.volume + cells.sample() * volume.sample_elements();
      float* out = kernel.out + cells.first() * volume.channels;
      if (volume.channels == 1) {
        corners.gather(cells, sample);
        return interpolate_voxels(cells, corners, out);
      }
      with_widest_vectors(round_up(volume.channels, 4), [&](auto d) HWY_ATTR {
        interpolate_channels(d, cells, sample, volume.channels, out);
      });
    });
  }
}

void differentiate_strips(const FieldLookup& lookup,
                          const kernels::WarpFieldGradient<float>& kernel, Index begin, Index end) {
  const Shape& volume = kernel.sampling.volume;
  Cells cells(lookup);
  CornerValues corners;
  CornerProducts products;
  for (Index strip = begin; strip < end; ++strip) {
    cells.for_each_block_of_strip<true>(strip, [&]() HWY_ATTR {
      const float* sample = kernel.volume + cells.sample() * volume.sample_elements();
      const float* upstream = kernel.out_gradient + cells.first() * volume.channels;
      if (volume.channels == 1) {
        corners.gather(cells, sample);
      } else {
        products.multiply(cells, sample, volume.channels, upstream);
      }
      for (int at = 0; at < cells.count(); at += kLanes<Floats>) {
        V values[8];
        if (volume.channels == 1) {
          corners.load(at, values);
          VOXWARP_UNROLLED
          for (V& value : values) value = value * hn::LoadU(Floats(), upstream + at);
        } else {
          products.load(at, volume.channels, values);
        }
        cells.differentiate(at, values, kernel.field_gradient);
      }
    });
  }
}

/// The lowest and highest plane of the volume that a plane of the field can touch.
std::pair<int, int> reach_of_plane(const FieldLookup& lookup, Index plane) {
  const Floats d;
  const Index voxels = lookup.grid.stride(2);
  V low = hn::Set(d, 1e6F);
  V high = hn::Neg(low);
  for (Index at = 0; at < voxels; at += kLanes<Floats>) {
    V shift[3];
    hn::LoadInterleaved3(d, lookup.field + 3 * (plane * voxels + at), shift[0], shift[1], shift[2]);
    const V bounded = bounded_shift(shift[2]);
    const auto inside = hn::FirstN(d, HWY_MIN(voxels - at, kLanes<Floats>));
    low = hn::IfThenElse(inside, hn::Min(low, bounded), low);
    high = hn::IfThenElse(inside, hn::Max(high, bounded), high);
  }
  const auto lower_side = [&](float shift) {
    const Index below = plane % lookup.grid.k + static_cast<Index>(std::floor(shift));
    return static_cast<int>(std::clamp<Index>(below, 0, std::max(lookup.volume.k - 2, 0)));
  };
  return {lower_side(hn::GetLane(hn::MinOfLanes(d, low))),
          lower_side(hn::GetLane(hn::MaxOfLanes(d, high))) + 1};
}

/// What one plane of the field adds to the voxels [begin, end) of its sample's totals.
void scatter_plane(const FieldLookup& lookup, Index plane, const float* out_gradient,
                   Index channels, float* totals, Index begin, Index end) {
  const Index width = round_up(channels, 4);
  Cells cells(lookup);
  cells.for_each_block<false>(plane, [&]() HWY_ATTR {
    with_widest_vectors(width, [&](auto d) HWY_ATTR {
      scatter_block(d, cells, out_gradient + cells.first() * channels, channels, width, totals,
                    begin, end);
    });
  });
}

}  // namespace voxwarp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxwarp::cpu {
namespace {

FieldLookup lookup_of(const kernels::Sampling& sampling, Extent grid) {
  return {sampling.field, grid, sampling.volume.extent, sampling.outside};
}

/// Whether a voxel's channels are one short vector, or whole ones.
bool fills_vectors(const Shape& volume) { return volume.channels < 4 || volume.channels % 4 == 0; }

}  // namespace

HWY_EXPORT(warp_strips);
HWY_EXPORT(differentiate_strips);
HWY_EXPORT(reach_of_plane);
HWY_EXPORT(scatter_plane);

template <>
bool launch_tuned(const Shape& domain, const kernels::Warp<float>& kernel) {
  const FieldLookup lookup = lookup_of(kernel.sampling, domain.extent);
  return fills_vectors(kernel.sampling.volume) &&
         lookup.for_strips(domain.batch, [&](Index begin, Index end) {
           HWY_DYNAMIC_DISPATCH(warp_strips)(lookup, kernel, begin, end);
         });
}

template <>
bool launch_tuned(const Shape& domain, const kernels::WarpFieldGradient<float>& kernel) {
  const FieldLookup lookup = lookup_of(kernel.sampling, domain.extent);
  return fills_vectors(kernel.sampling.volume) &&
         lookup.for_strips(domain.batch, [&](Index begin, Index end) {
           HWY_DYNAMIC_DISPATCH(differentiate_strips)(lookup, kernel, begin, end);
         });
}

bool scatter_warp_gradient(const kernels::Sampling& sampling, const Tensor& out_gradient,
                           const Tensor& gradient) {
  const FieldLookup lookup = lookup_of(sampling, out_gradient.extent());
  const Shape& volume = sampling.volume;
  if (gradient.dtype() != DType::float32) return false;
  std::vector<std::pair<int, int>> reach(Index{volume.batch} * lookup.grid.k);
  // Known beforehand, so that a thread can skip the planes of the field that miss its own.
  const bool suits = lookup.for_planes(volume.batch, [&](Index begin, Index end) {
    for (Index plane = begin; plane < end; ++plane)
      reach[plane] = HWY_DYNAMIC_DISPATCH(reach_of_plane)(lookup, plane);
  });
  if (!suits) return false;

  // Sums that overlapped their neighbours would stall the processor, so each gets whole vectors.
  const auto width = static_cast<int>(round_up(volume.channels, 4));
  const Tensor padded =
      width == volume.channels ? gradient : gradient.like(volume.with_channels(width));
  const Index plane_voxels = volume.extent.stride(2);
  const float* upstream = out_gradient.data();
  float* totals = padded.data();
  float* result = gradient.data();
  parallel_for(
      Index{volume.batch} * volume.extent.k, kFloatsPerThread / (8 * plane_voxels),
      [&](Index begin, Index end) {
        std::fill(totals + begin * plane_voxels * width, totals + end * plane_voxels * width, 0.0F);
        for (Index plane = 0; plane < std::ssize(reach); ++plane) {
          const Index sample_start = plane / lookup.grid.k * volume.extent.k;
          if (sample_start + reach[plane].second < begin ||
              sample_start + reach[plane].first >= end)
            continue;
          HWY_DYNAMIC_DISPATCH(scatter_plane)
          (lookup, plane, upstream, volume.channels, totals + sample_start * plane_voxels * width,
           (begin - sample_start) * plane_voxels, (end - sample_start) * plane_voxels);
        }
        for (Index plane = begin; totals != result && plane < end; ++plane) {
          copy_matrix({plane_voxels, volume.channels, totals + plane * plane_voxels * width, width,
                       result + plane * plane_voxels * volume.channels, volume.channels});
        }
      });
  return true;
}

}  // namespace voxwarp::cpu
#endif
