#pragma once

#include <memory>
#include <vector>

#include "core/parallel/job.h"
#include "core/parallel/rendezvous.h"
#include "core/parallel/replica_group.h"

namespace voxwarp {

/// What the replicas of one process have in common during a run.
struct Team {
  const Layout& layout;
  Processes& processes;
  Seconds timeout;
  gpu::CommunicatorId communicator_id;
  Rendezvous rendezvous;
};

/// One replica: its device, and its link to the others. It lives on the replica's own thread.
class Replica final : public ReplicaGroup {
 public:
  /// `member` counts within the process. All the replicas are made at the same time.
  Replica(Team& team, int member);

  Device& device() { return *device_; }

  int rank() const override { return team_.layout.first_rank + member_; }
  int size() const override { return static_cast<int>(team_.layout.device_names.size()); }
  void all_reduce(const Tensor& tensor) override;
  void all_reduce_on_host(std::span<double> values) override;

  /// Waits for the device and for all the other replicas.
  void finish();
  /// See gpu::Communicator.
  Seconds stalled_for() const { return communicator_ ? communicator_->stalled_for() : Seconds{0}; }

 private:
  void sum_in_host_memory(const Collective& collective, void* values);

  Team& team_;
  int member_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<gpu::Communicator> communicator_;
  std::vector<std::byte> staging_;
};

}  // namespace voxwarp
