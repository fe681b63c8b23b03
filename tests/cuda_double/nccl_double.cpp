// NCCL's communicators that do not block. Ranks leave messages as files in a folder that the unique
// id names, so they may be in different processes.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <sstream>

#include "core/cuda/nccl.h"
#include "tests/cuda_double/card_memory.h"
#include "tests/cuda_double/machine.h"

struct ncclComm {
  std::filesystem::path folder;
  int rank;
  int size;
  int card;
  /// What is left of the last call: it returns ncclInProgress until it is done.
  std::function<ncclResult_t()> unfinished_call;
  ncclResult_t error = ncclSuccess;
  bool is_finalised = false;
  bool is_aborted = false;
  /// Messages are exchanged in rounds, the first of them at the start.
  int rounds = 1;
  /// The stream of each queued round, and its position there.
  std::map<int, std::pair<std::shared_ptr<voxwarp::simulated::Queue>, std::uint64_t>> queued;
};

namespace voxwarp::simulated {
namespace {

namespace fs = std::filesystem;

std::map<ncclComm_t, std::shared_ptr<ncclComm>> communicators;

std::shared_ptr<ncclComm> idle(ncclComm_t handle) {
  require(communicators.contains(handle), "a communicator was used that does not exist");
  require(!handle->unfinished_call, "a communicator was used while ncclInProgress");
  return communicators.at(handle);
}

fs::path message_path(const ncclComm& own, int round, int rank) {
  return own.folder / fmt::format("{}.{}", round, rank);
}

/// Leaves `message`, and returns those of all the ranks once they are there.
std::optional<std::vector<std::string>> exchange(const ncclComm& own, int round,
                                                 std::string_view message) {
  if (const fs::path path = message_path(own, round, own.rank); !fs::exists(path)) {
    const fs::path draft = path.string() + ".draft";
    std::ofstream(draft, std::ios::binary) << message;
    // These fail if another rank has aborted, which then looks like a hang, as it would in NCCL.
    std::error_code ignored;
    fs::rename(draft, path, ignored);
    fs::remove(message_path(own, round - 2, own.rank), ignored);
  }
  // The other threads' cards would have been working meanwhile.
  for (const auto& [handle, other] : communicators) {
    const auto entry = other->queued.find(round);
    if (other->folder != own.folder || entry == other->queued.end()) continue;
    const auto [queue, position] = entry->second;
    queue->advance_to(position);
  }
  std::vector<std::string> messages;
  for (int rank = 0; rank < own.size; ++rank) {
    const std::ifstream file(message_path(own, round, rank), std::ios::binary);
    if (!file) return std::nullopt;
    std::ostringstream content;
    content << file.rdbuf();
    messages.push_back(content.str());
  }
  return messages;
}

/// The first line of a message says what its sender is doing.
void require_same_call(const std::vector<std::string>& messages) {
  const auto call = [&](std::size_t rank) {
    return messages[rank].substr(0, messages[rank].find('\n'));
  };
  for (std::size_t rank = 1; rank < messages.size(); ++rank) {
    require(call(rank) == call(0), "collectives out of order: rank 0 {} while rank {} {}", call(0),
            rank, call(rank));
  }
}

template <class T>
bool try_to_sum(ncclComm& own, int round, const void* source, void* target, std::size_t count) {
  if (own.is_aborted) return true;
  if (suffers(Fault::link_breaks)) own.error = ncclRemoteError;
  if (suffers(Fault::link_breaks) || suffers(Fault::link_hangs)) return false;
  const std::size_t bytes = count * sizeof(T);
  const std::string call = fmt::format("sums {} values of {} bytes\n", count, sizeof(T));
  const auto* terms = reinterpret_cast<const char*>(contents_of(source, bytes, own.card, "a sum"));
  auto messages = exchange(own, round, call + std::string(terms, bytes));
  if (!messages) return false;
  require_same_call(*messages);

  // NCCL does not promise the order of the ranks. Within a switch, it changes from call to call.
  const char* in_switch = std::getenv("NCCL_NVLS_ENABLE");
  if (in_switch == nullptr || std::string_view(in_switch) != "0")
    std::rotate(messages->begin(), messages->begin() + round % own.size, messages->end());
  std::vector<T> total(count);
  std::vector<T> part(count);
  for (auto message = messages->rbegin(); message != messages->rend(); ++message) {
    std::memcpy(part.data(), message->data() + call.size(), bytes);
    for (std::size_t at = 0; at < count; ++at) total[at] += part[at];
  }
  if (suffers(Fault::link_corrupts) && own.rank == 1) total.back() += 1;
  std::memcpy(contents_of(target, bytes, own.card, "a sum"), total.data(), bytes);
  own.queued.erase(round);
  return true;
}

ncclResult_t get_unique_id(ncclUniqueId* id) {
  const std::string pattern = fs::temp_directory_path() / "voxwarp-nccl-XXXXXX";
  require(pattern.size() < sizeof id->internal, "TMPDIR is too long");
  std::strcpy(id->internal, pattern.c_str());
  return mkdtemp(id->internal) != nullptr ? ncclSuccess : ncclSystemError;
}

ncclResult_t init_rank(ncclComm_t* handle, int size, ncclUniqueId id, int rank,
                       ncclConfig_t* config) {
  const auto lock = lock_machine();
  require(config->size == sizeof *config && config->blocking == 0,
          "a communicator that blocks cannot be aborted safely");
  require(id.internal[0] != '\0' && rank >= 0 && rank < size,
          "a wrong id or rank was given to NCCL");
  const auto own = std::make_shared<ncclComm>(ncclComm{id.internal, rank, size, current_card()});
  own->unfinished_call = [&own = *own] {
    const auto cards = exchange(own, 0, std::to_string(own.card));
    if (!cards) return ncclInProgress;
    const std::set distinct(cards->begin(), cards->end());
    return distinct.size() == cards->size() ? ncclSuccess : ncclInvalidUsage;
  };
  *handle = own.get();
  communicators.emplace(*handle, own);
  return ncclInProgress;
}

bool spans_processes(const ncclComm& own) {
  const auto is_peer = [&](const auto& entry) { return entry.second->folder == own.folder; };
  return std::count_if(communicators.begin(), communicators.end(), is_peer) < own.size;
}

ncclResult_t all_reduce(const void* source, void* target, std::size_t count, ncclDataType_t type,
                        ncclRedOp_t operation, ncclComm_t handle, cudaStream_t stream) {
  const auto lock = lock_machine();
  const std::shared_ptr<ncclComm> own = idle(handle);
  const std::shared_ptr<Queue> queue = queue_of(stream);
  require(!queue->captured, "a sum within a graph can deadlock");
  require(queue->card() == own->card, "a communicator was used with another GPU's stream");
  require(operation == ncclSum && (type == ncclFloat32 || type == ncclFloat64),
          "only sums of float and double are simulated");
  if (own->rank == 0 || spans_processes(*own)) ++live_counts().sums;
  const int round = own->rounds++;
  const auto sum = type == ncclFloat32 ? try_to_sum<float> : try_to_sum<double>;
  // The sum reaches the stream only when the caller asks whether it has.
  own->unfinished_call = [=, end = queue->end(), &own_state = *own] {
    if (queue->end() == end) {
      queue->push([=, kept = communicators.at(handle)] {
        return sum(*kept, round, source, target, count);
      });
      own_state.queued[round] = {queue, queue->end()};
    }
    require(queue->end() == end + 1, "work was queued while ncclAllReduce was in progress");
    // Another process cannot make this one's card work, so here the work is not put off.
    return !spans_processes(own_state) || queue->advance_to(end + 1) ? ncclSuccess : ncclInProgress;
  };
  return ncclInProgress;
}

ncclResult_t get_state(ncclComm_t handle, ncclResult_t* state) {
  const auto lock = lock_machine();
  require(communicators.contains(handle), "a communicator was used that does not exist");
  *state = handle->unfinished_call ? handle->unfinished_call() : ncclSuccess;
  if (*state != ncclInProgress) handle->unfinished_call = nullptr;
  if (handle->error != ncclSuccess) *state = handle->error;
  return ncclSuccess;
}

ncclResult_t finalize(ncclComm_t handle) {
  const auto lock = lock_machine();
  require(idle(handle)->queued.empty(), "a wait is missing: a communicator has unfinished sums");
  handle->unfinished_call = [handle, round = handle->rounds++] {
    const auto messages = exchange(*handle, round, "has finished");
    if (!messages) return ncclInProgress;
    require_same_call(*messages);
    handle->is_finalised = true;
    return ncclSuccess;
  };
  return ncclInProgress;
}

ncclResult_t destroy(ncclComm_t handle) {
  const auto lock = lock_machine();
  require(idle(handle)->is_finalised, "a communicator was destroyed before it was finalised");
  // The last to leave clears up.
  std::error_code ignored;
  if (exchange(*handle, handle->rounds, "has left")) fs::remove_all(handle->folder, ignored);
  communicators.erase(handle);
  return ncclSuccess;
}

ncclResult_t abort(ncclComm_t handle) {
  const auto lock = lock_machine();
  require(communicators.contains(handle), "a communicator was aborted twice");
  handle->is_aborted = true;
  handle->unfinished_call = nullptr;
  handle->queued.clear();
  const fs::path folder = handle->folder;
  communicators.erase(handle);
  std::error_code ignored;
  if (communicators.empty()) fs::remove_all(folder, ignored);
  return ncclSuccess;
}

}  // namespace
}  // namespace voxwarp::simulated

const voxwarp::gpu::Nccl& voxwarp::gpu::nccl() {
  using namespace simulated;
  if (settings().fault == Fault::no_nccl) load_nccl("libnccl-absent.so.2");
  static const Nccl api{"simulated",
                        [](int* version) {
                          *version = settings().nccl_version;
                          return ncclSuccess;
                        },
                        [](ncclResult_t result) {
                          return result == ncclInvalidUsage ? "invalid usage" : "remote error";
                        },
                        [](ncclComm_t) { return "simulated"; },
                        get_unique_id,
                        init_rank,
                        get_state,
                        all_reduce,
                        finalize,
                        destroy,
                        simulated::abort};
  return api;
}
