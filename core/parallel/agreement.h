// Checks that replicas make together. Every replica must make the same call.
#pragma once

#include <string_view>

#include "core/parallel/replica_group.h"

namespace voxwarp {

/// Returns once every replica has called it. It waits for no device.
void barrier(ReplicaGroup& group);

/// Throws RunError, on every replica, unless `tensor` has the same bits on all of them. `what`
/// names it: "the weights". Waits for the device.
void expect_equal_on_all_replicas(ReplicaGroup& group, const Tensor& tensor, std::string_view what);

/// Throws RunError unless sums with a known answer come out right.
void check_all_reduce(Device& device, ReplicaGroup& group);

}  // namespace voxwarp
