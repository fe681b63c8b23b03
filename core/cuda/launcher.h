// gpu::launch and gpu::reduce, in terms of run_threads: the one piece that only a GPU can test.
#pragma once

#define VOXWARP_INSTANTIATE_KERNELS
#include "core/cuda/launch_target.h"
#include "core/cuda/reduction.h"
#include "core/cuda/site_finder.h"
#include "core/kernel.h"

namespace voxwarp::gpu {

/// Queues `body(thread)` for every thread below `count`.
template <class Body>
cudaError_t run_threads(cudaStream_t stream, Index count, const Body& body);

template <class Kernel>
struct AtSites {
  Kernel kernel;
  SiteFinder site_of;

  VOXWARP_HD void operator()(Index element) const { kernel(site_of(element)); }
};

/// The first launch of a reduction. Its site has the lane as i.
template <class Kernel>
struct SumLanes {
  Kernel kernel;
  SiteFinder domain;
  Index voxels;
  Divisor lanes;
  double* partial;

  VOXWARP_HD void operator()(const Site& own) const {
    constexpr int kTerms = SumsOf<Kernel>::kCount;
    const auto count = static_cast<int>(lanes.divide(voxels - own.i + lanes.value() - 1));
    SumsOf<Kernel> total{};
    for (int step = 0; step < count; ++step) {
      const auto sums = kernel(domain.at(own.n, own.i + step * lanes.value(), own.c));
      for (int t = 0; t < kTerms; ++t) total.term[t] += sums.term[t];
    }
    for (int t = 0; t < kTerms; ++t) partial[own.element * kTerms + t] = total.term[t];
  }
};

template <class Kernel>
void launch(Device& device, const Shape& domain, const Kernel& kernel) {
  if (domain.elements() == 0) return;
  if constexpr (kIsElementwise<Kernel>) {
    check_launch(run_threads(stream_of(device), domain.elements(), kernel));
  } else {
    check_launch(run_threads(stream_of(device), domain.elements(),
                             AtSites<Kernel>{kernel, SiteFinder(domain)}));
  }
}

template <class Kernel>
void reduce(Device& device, const Shape& domain, const Kernel& kernel, double* sums) {
  const Shape lanes = lanes_for(domain);
  const auto sum_into = [&](double* target) {
    gpu::launch(device, lanes,
                SumLanes<Kernel>{kernel, SiteFinder(domain), domain.extent.voxels(),
                                 Divisor(lanes.extent.i), target});
  };
  if (lanes.extent.i == 1) return sum_into(sums);
  const Tensor partial = Tensor::uninitialised(
      device, lanes.with_channels(domain.channels * SumsOf<Kernel>::kCount), DType::float64);
  sum_into(partial.data<double>());
  fold_lanes(partial, sums);
}

}  // namespace voxwarp::gpu
