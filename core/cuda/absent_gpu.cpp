// The GPU back end of a build without CUDA.
#include "core/cuda/gpu.h"

namespace voxwarp::gpu {
namespace {

[[noreturn]] void refuse() {
  throw Unavailable(
      "this voxwarp was built without CUDA\n"
      "  install the CUDA toolkit, cuDNN 9 and NCCL, then run scripts/build --require-cuda");
}

}  // namespace

std::vector<Card> visible_cards() { refuse(); }
void expect_usable(const Card&) { refuse(); }
void expect_convolutions(const Card&) { refuse(); }
std::string tf32_fault() { refuse(); }
std::unique_ptr<Device> open(const Card&, const Numerics&) { refuse(); }
std::unique_ptr<Device> open_on_stream(const Card&, void*) { refuse(); }
std::vector<Component> components() { return {{"CUDA", "not in this build"}}; }
CurrentCardGuard::CurrentCardGuard() { refuse(); }
// The GPU back end has work to do here, so the header cannot default it.
CurrentCardGuard::~CurrentCardGuard() {}  // NOLINT(modernize-use-equals-default)
void TraceRange::begin(const char*) {}
void TraceRange::end() {}
void expect_collectives(const Numerics&) { refuse(); }
CommunicatorId new_communicator_id() { refuse(); }
std::unique_ptr<Communicator> connect(Device&, const Membership&) { refuse(); }

}  // namespace voxwarp::gpu
