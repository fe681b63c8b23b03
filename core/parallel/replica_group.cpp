#include "core/parallel/replica_group.h"

#include <functional>
#include <string>
#include <vector>

#include "core/device.h"
#include "core/error.h"

namespace voxwarp {
namespace {

/// Whole numbers, so that their sum is exact in any order.
template <class T>
void check_known_sum(Device& device, ReplicaGroup& group, int length) {
  constexpr int kPeriod = 7;
  std::vector<T> terms(length);
  for (int at = 0; at < length; ++at) terms[at] = static_cast<T>(group.rank() + at % kPeriod);
  const Tensor tensor = Tensor::from_host(device, Shape::vector(length), terms);
  group.all_reduce(tensor);
  const std::vector<T> sums = tensor.to_host<T>();

  const int size = group.size();
  const int sum_of_ranks = size * (size - 1) / 2;
  for (int at = 0; at < length; ++at) {
    const auto expected = static_cast<T>(sum_of_ranks + size * (at % kPeriod));
    if (sums[at] == expected) continue;
    throw RunError(
        "a trial sum over the {} replicas gave {} instead of {} on {}\n"
        "  the link between the devices is faulty; between GPUs, try NCCL_P2P_DISABLE=1",
        size, sums[at], expected, device.name());
  }
}

}  // namespace

void barrier(ReplicaGroup& group) {
  double unused = 0;
  group.all_reduce_on_host({&unused, 1});
}

void expect_equal_on_all_replicas(ReplicaGroup& group, const Tensor& tensor,
                                  std::string_view what) {
  if (group.size() == 1) return;
  std::string bytes(tensor.bytes(), '\0');
  tensor.device().download(bytes.data(), tensor.raw(), bytes.size());
  // A double holds 53 bits of the hash exactly.
  std::vector<double> checksums(group.size());
  checksums[group.rank()] = static_cast<double>(std::hash<std::string>{}(bytes) >> 11);
  group.all_reduce_on_host(checksums);

  const auto odd = std::adjacent_find(checksums.begin(), checksums.end(), std::not_equal_to{});
  if (odd == checksums.end()) return;
  throw RunError(
      "{} of replica {} differ from those of replica 0\n"
      "  a device or a link is faulty, or the machines differ; try voxwarp devices --self-test",
      what, odd - checksums.begin() + 1);
}

void check_all_reduce(Device& device, ReplicaGroup& group) {
  // NCCL sends short and long messages by different protocols.
  check_known_sum<double>(device, group, 5);
  check_known_sum<float>(device, group, (1 << 18) + 3);
}

}  // namespace voxwarp
