// A kernel header names the functors that have a faster version in this folder, and the CPU's
// launcher then tries that first. It gives the functor's result up to rounding, with bits that do
// not depend on the number of threads, or declines a shape by returning false.
#pragma once

#include "core/shape.h"

namespace voxwarp::cpu {

template <class Kernel>
bool launch_tuned(const Shape& /*domain*/, const Kernel& /*kernel*/) {
  return false;
}

template <class Kernel>
bool reduce_tuned(const Shape& /*domain*/, const Kernel& /*kernel*/, double* /*sums*/) {
  return false;
}

}  // namespace voxwarp::cpu

#define VOXWARP_TUNED_KERNEL(Kernel) \
  template <>                        \
  bool cpu::launch_tuned(const Shape& domain, const Kernel& kernel)
#define VOXWARP_TUNED_REDUCTION(Kernel) \
  template <>                           \
  bool cpu::reduce_tuned(const Shape& domain, const Kernel& kernel, double* sums)
