// The CPU's launcher and reduction. Each loop exists twice: as plain code, and inlined into a
// function compiled for AVX2, which is picked at run time so that one binary serves any x86-64.
#pragma once

#include <vector>

#include "core/cpu/cpu_device.h"
#include "core/cpu/kernels/tuned.h"
#include "core/cpu/threads.h"
#include "core/cpu/workers.h"
#include "core/kernel.h"

#if defined(__x86_64__)
#define VOXWARP_VECTOR_LOOP __attribute__((target("avx2,fma"), flatten))
#else
#define VOXWARP_VECTOR_LOOP __attribute__((flatten))
#endif

#if defined(__clang__)
#define VOXWARP_INDEPENDENT_ITERATIONS
#else
#define VOXWARP_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

namespace voxwarp::cpu {
namespace detail {

constexpr Index kElementsPerThread = 4096;

inline bool runs_vector_loops(const Device& device) {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return false;
#endif
  return cpu_kernels(device) == CpuKernels::tuned;
}

/// Calls visit(site, lane) for the rows [begin, end) of `domain`. Sites with different lanes may
/// run as one vector: the lane is the channel, or with one channel the position in the row.
template <class Visit>
void visit_rows(const Shape domain, Index begin, Index end, const Visit& visit) {
  const int length = domain.extent.i;
  const int channels = domain.channels;
  for (Index row = begin; row < end; ++row) {
    const Site first = Site::of(domain, row * length * channels);
    if (channels == 1) {
      VOXWARP_INDEPENDENT_ITERATIONS
      for (int i = 0; i < length; ++i) {
        visit(Site{first.voxel + i, first.voxel + i, first.n, i, first.j, first.k, 0}, i);
      }
      continue;
    }
    for (int i = 0; i < length; ++i) {
      const Index voxel = first.voxel + i;
      VOXWARP_INDEPENDENT_ITERATIONS
      for (int c = 0; c < channels; ++c) {
        visit(Site{voxel * channels + c, voxel, first.n, i, first.j, first.k, c}, c);
      }
    }
  }
}

// The kernel comes by value so that the compiler knows that no store changes its members.
template <class Kernel>
VOXWARP_VECTOR_LOOP void run_vectorised(const Shape& domain, Index begin, Index end,
                                        const Kernel kernel) {
  if constexpr (kIsElementwise<Kernel>) {
    VOXWARP_INDEPENDENT_ITERATIONS
    for (Index element = begin; element < end; ++element) kernel(element);
  } else {
    visit_rows(domain, begin, end, [kernel](const Site& at, int) { kernel(at); });
  }
}

/// Adds term t of each site to lane_sums[t * lanes + lane].
template <class Kernel>
VOXWARP_VECTOR_LOOP void sum_vectorised(const Shape& domain, Index begin, Index end,
                                        const Kernel kernel, double* lane_sums, Index lanes) {
  visit_rows(domain, begin, end, [=](const Site& at, int lane) {
    const auto sums = kernel(at);
    for (int t = 0; t < sums.kCount; ++t) lane_sums[t * lanes + lane] += sums.term[t];
  });
}

}  // namespace detail

/// Runs `kernel` on the calling thread for the elements [begin, end) of `domain`.
template <class Kernel>
void run_plainly(const Shape& domain, Index begin, Index end, const Kernel& kernel, bool reversed) {
  for (Index step = 0; step < end - begin; ++step) {
    const Index element = reversed ? end - 1 - step : begin + step;
    if constexpr (kIsElementwise<Kernel>) {
      kernel(element);
    } else {
      kernel(Site::of(domain, element));
    }
  }
}

/// Adds the terms of the elements [begin, end) of one sample to sums[channel * N + term].
template <class Kernel>
void sum_plainly(const Shape& domain, Index begin, Index end, const Kernel& kernel, double* sums) {
  for (Index element = begin; element < end; ++element) {
    const Site at = Site::of(domain, element);
    const auto terms = kernel(at);
    for (int t = 0; t < terms.kCount; ++t) sums[at.c * terms.kCount + t] += terms.term[t];
  }
}

template <class Kernel>
void launch(const Device& device, const Shape& domain, const Kernel& kernel) {
  // Threads share out single elements, or whole rows of sites.
  const Index unit = kIsElementwise<Kernel> ? 1 : Index{domain.extent.i} * domain.channels;
  const bool vectorised = detail::runs_vector_loops(device);
  if (vectorised && launch_tuned(domain, kernel)) return;
  const bool reversed = cpu_kernels(device) == CpuKernels::plain_reversed;
  const auto run = [&](Index begin, Index end) {
    if (vectorised) return detail::run_vectorised(domain, begin, end, kernel);
    run_plainly(domain, begin * unit, end * unit, kernel, reversed);
  };
  parallel_for(domain.elements() / unit, detail::kElementsPerThread / unit, run);
}

/// Each plane of constant k is summed by one thread, and then the planes are added in order, so
/// the result does not depend on the number of threads.
template <class Kernel>
void reduce(const Device& device, const Shape& domain, const Kernel& kernel, double* sums) {
  constexpr int kTerms = SumsOf<Kernel>::kCount;
  const Index width = Index{domain.channels} * kTerms;
  const Index rows = domain.extent.j;
  const Index planes = Index{domain.batch} * domain.extent.k;
  const Index plane_elements = domain.elements() / planes;
  const Index lanes = domain.channels == 1 ? domain.extent.i : domain.channels;
  const bool vectorised = detail::runs_vector_loops(device);
  if (vectorised && reduce_tuned(domain, kernel, sums)) return;

  PartialSums plane_sums(domain.batch, domain.extent.k, width);
  parallel_for(planes, detail::kElementsPerThread / plane_elements, [&](Index begin, Index end) {
    std::vector<double> lane_sums;
    for (Index plane = begin; plane < end; ++plane) {
      double* own = plane_sums.data() + plane * width;
      if (!vectorised) {
        sum_plainly(domain, plane * plane_elements, (plane + 1) * plane_elements, kernel, own);
        continue;
      }
      lane_sums.assign(kTerms * lanes, 0.0);
      detail::sum_vectorised(domain, plane * rows, (plane + 1) * rows, kernel, lane_sums.data(),
                             lanes);
      for (Index lane = 0; lane < lanes; ++lane) {
        double* channel = domain.channels == 1 ? own : own + lane * kTerms;
        for (int t = 0; t < kTerms; ++t) channel[t] += lane_sums[t * lanes + lane];
      }
    }
  });
  plane_sums.finish(sums);
}

}  // namespace voxwarp::cpu
