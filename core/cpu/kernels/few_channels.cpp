// Kernels on two to four channels, such as a segmentation's. With their number fixed at compile
// time, the compiler vectorises along the voxels.
#include "core/cpu/kernels/vector_loops.h"
#include "core/ops/activation_kernel.h"
#include "core/ops/arithmetic_kernel.h"
#include "core/ops/losses/overlap_kernel.h"

namespace voxwarp::cpu {
namespace {

/// Calls `body` with `channels` as a type, or returns false if there are too many or too few.
template <class Body>
bool with_constant(int channels, const Body& body) {
  if (channels == 2) body(std::integral_constant<int, 2>());
  if (channels == 3) body(std::integral_constant<int, 3>());
  if (channels == 4) body(std::integral_constant<int, 4>());
  return channels >= 2 && channels <= 4;
}

/// Calls visit(site) for one plane of constant k, counted across the samples.
template <int kChannels, class Visit>
void visit_plane(const Shape& domain, Index plane, const Visit& visit) {
  const Extent extent = domain.extent;
  const auto n = static_cast<int>(plane / extent.k);
  const auto k = static_cast<int>(plane % extent.k);
  for (int j = 0; j < extent.j; ++j) {
    const Index row = (plane * extent.j + j) * extent.i;
    VOXWARP_INDEPENDENT_ITERATIONS
    for (int i = 0; i < extent.i; ++i) {
      for (int c = 0; c < kChannels; ++c) {
        visit(Site{(row + i) * kChannels + c, row + i, n, i, j, k, c});
      }
    }
  }
}

Index planes_of(const Shape& domain) { return Index{domain.batch} * domain.extent.k; }

template <class Kernel>
bool launch_by_planes(const Shape& domain, const Kernel& kernel) {
  return with_constant(domain.channels, [&]<class Channels>(Channels) {
    for_each_vectorised(planes_of(domain), domain.extent.stride(2),
                        [=](Index plane) { visit_plane<Channels::value>(domain, plane, kernel); });
  });
}

}  // namespace

template <>
bool launch_tuned(const Shape& domain, const kernels::OneHot& kernel) {
  return launch_by_planes(domain, kernel);
}

template <>
bool launch_tuned(const Shape& domain, const kernels::OverlapGradient& kernel) {
  return launch_by_planes(domain, kernel);
}

template <>
bool launch_tuned(const Shape& domain, const kernels::SoftmaxGradient& kernel) {
  const Index voxels = domain.extent.stride(2);
  return with_constant(kernel.classes, [&]<class Classes>(Classes) {
    for_each_vectorised(planes_of(domain), voxels, [=](Index plane) {
      kernels::SoftmaxGradient fixed = kernel;
      fixed.classes = Classes::value;
      VOXWARP_INDEPENDENT_ITERATIONS
      for (Index voxel = plane * voxels; voxel < (plane + 1) * voxels; ++voxel) fixed(voxel);
    });
  });
}

template <>
bool reduce_tuned(const Shape& domain, const kernels::SumOverlap& kernel, double* sums) {
  constexpr int kLongestRow = 1024;
  if (domain.extent.i > kLongestRow) return false;
  return with_constant(domain.channels, [&]<class Channels>(Channels) {
    constexpr int kSums = 2 * Channels::value;
    PartialSums partial(domain.batch, domain.extent.k, kSums);
    for_each_vectorised(planes_of(domain), domain.extent.stride(2),
                        [=, planes = partial.data()](Index plane) {
                          double lanes[kSums][kLongestRow];
                          for (auto& sum : lanes) std::fill_n(sum, domain.extent.i, 0.0);
                          visit_plane<Channels::value>(domain, plane, [&](const Site& at) {
                            const Sums<2> terms = kernel(at);
                            for (int t = 0; t < 2; ++t) lanes[2 * at.c + t][at.i] += terms.term[t];
                          });
                          for (int i = 0; i < domain.extent.i; ++i) {
                            for (int s = 0; s < kSums; ++s)
                              planes[plane * kSums + s] += lanes[s][i];
                          }
                        });
    partial.finish(sums);
  });
}

}  // namespace voxwarp::cpu
