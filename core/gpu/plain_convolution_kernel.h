// A convolution straight from its definition in core/convolver.h.
#pragma once

#include "core/convolver.h"
#include "core/kernel.h"
#include "core/kernel_math.h"
#include "core/ops/noise.h"

namespace voxwarp::gpu {

/// Each element that a pass writes is a sum of products, one for each place in `terms`.
template <class T>
struct ConvolutionTerms {
  Pass pass;
  Shape input, weights, output;
  int stride;
  Extent pad_before;
  Shape written, terms;
  const T* x;
  const T* w;
  const T* y;
  T* result;

  VOXWARP_HD float product(const Site& at, Index place) const {
    const Site term = Site::of(terms, place);
    const Site tap = pass == Pass::weight_gradient ? at : term;
    const Site known = pass == Pass::weight_gradient ? term : at;
    int in[3];
    int out[3];
    for (int axis = 0; axis < 3; ++axis) {
      const int shift = tap.along(axis) - pad_before[axis];
      const int given = known.along(axis);
      out[axis] = pass == Pass::data_gradient ? (given - shift) / stride : given;
      in[axis] = stride * out[axis] + shift;
      if (pass == Pass::data_gradient && in[axis] != given) return 0;
      if (in[axis] < 0 || in[axis] >= input.extent[axis] || out[axis] < 0 ||
          out[axis] >= output.extent[axis])
        return 0;
    }
    const int from = pass == Pass::forward ? term.c : at.c;
    const int to = pass == Pass::forward ? at.c : pass == Pass::data_gradient ? term.c : at.n;
    const float a = pass == Pass::data_gradient
                        ? 1
                        : widen(x[input.offset(known.n, in[0], in[1], in[2], from)]);
    const float b =
        pass == Pass::weight_gradient ? 1 : widen(w[weights.offset(to, tap.i, tap.j, tap.k, from)]);
    const float c =
        pass == Pass::forward ? 1 : widen(y[output.offset(known.n, out[0], out[1], out[2], to)]);
    return a * b * c;
  }
};

/// Over the elements that are written.
template <class T>
struct PlainConvolution {
  ConvolutionTerms<T> of;

  VOXWARP_HD void operator()(const Site& at) const {
    double sum = 0;
    for (Index place = 0; place < of.terms.elements(); ++place) sum += of.product(at, place);
    of.result[at.element] = T(static_cast<float>(sum));
  }
};

/// Each sample picks one element of the result, and its voxels are that one's terms. The sums are
/// how far the element is from theirs, and their squares. The picks are spread by the golden ratio,
/// and include the first and the last.
template <class T>
struct SumPickedTerms {
  ConvolutionTerms<T> of;

  VOXWARP_HD Sums<2> operator()(const Site& at) const {
    const Index elements = of.written.elements();
    const std::uint64_t fraction = static_cast<std::uint32_t>(at.n) * 0x9e3779b9U;
    const Index picked =
        at.n == 1 ? elements - 1 : static_cast<Index>(__uint128_t{fraction} * elements >> 32);
    const float product = of.product(Site::of(of.written, picked), at.i);
    return {{product - (at.i == 0 ? widen(of.result[picked]) : 0), squared(product)}};
  }
};

template <class T>
struct FillWithNoise {
  std::uint32_t seed;
  T* out;

  VOXWARP_HD void operator()(Index e) const { out[e] = T(kernels::noise_at(seed, e)); }
};

}  // namespace voxwarp::gpu

namespace voxwarp {
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, gpu::PlainConvolution);
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_REDUCTION, gpu::SumPickedTerms);
VOXWARP_FOR_ACTIVATION_TYPES(VOXWARP_KERNEL, gpu::FillWithNoise);
}  // namespace voxwarp
