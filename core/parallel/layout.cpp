#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "core/cpu/threads.h"
#include "core/log.h"
#include "core/parallel/job.h"
#include "core/parallel/precision_check.h"
#include "core/parallel/replica_group.h"

namespace voxwarp {
namespace {

using Cards = std::vector<gpu::Card>;

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string cause_of(const gpu::Unavailable& error) {
  const std::string message = error.what();
  return message.substr(0, message.find('\n'));
}

Cards cards_numbered(const std::vector<int>& indices) {
  const Cards visible = gpu::visible_cards();
  Cards cards;
  for (const int index : indices) {
    if (index >= 0 && index < std::ssize(visible)) {
      cards.push_back(visible[index]);
      continue;
    }
    std::string list;
    for (const gpu::Card& card : visible) list += (list.empty() ? "" : ", ") + name_of(card);
    if (const char* mask = std::getenv("CUDA_VISIBLE_DEVICES")) {
      list += fmt::format(", counted from 0 within CUDA_VISIBLE_DEVICES={}", mask);
    }
    throw gpu::Unavailable("there is no GPU {}\n  choose among {}", index, list);
  }
  return cards;
}

/// Processes that name the same cards divide them, and share them only if there are too few.
Cards own_share(const Cards& cards, Processes& processes) {
  std::string key;
  for (const gpu::Card& card : cards) key += card.uuid;
  const Place place = processes.place_among_equals(key);
  const int count = static_cast<int>(cards.size());
  if (count == 0) return {};
  if (count < place.count) return {cards[place.index % count]};
  const Shard shard = shard_of(count, place.index, place.count);
  return {cards.begin() + shard.first, cards.begin() + shard.first + shard.count};
}

void expect_to_suit(const gpu::Card& card, const JobRequest& request) {
  gpu::expect_usable(card);
  if (request.convolves) gpu::expect_convolutions(card);
}

Cards requested_cards(const JobRequest& request, Processes& processes) {
  try {
    Cards cards = own_share(cards_numbered(request.gpus), processes);
    for (const gpu::Card& card : cards) expect_to_suit(card, request);
    return cards;
  } catch (const gpu::Unavailable& error) {
    throw InputError("{}\n  or use the CPU, with --gpu \"\"", error.what());
  }
}

Cards automatic_cards(const JobRequest& request, Processes& processes) {
  Cards visible;
  try {
    visible = gpu::visible_cards();
  } catch (const gpu::Unavailable& error) {
    log_info("using the CPU: {}", cause_of(error));
  }
  const Place place = processes.place();
  const int most = std::max(1, shard_of(request.most_replicas, place.index, place.count).count);
  Cards cards;
  std::set<std::string> problems;
  for (const gpu::Card& card : own_share(visible, processes)) {
    if (std::ssize(cards) == most) break;
    try {
      expect_to_suit(card, request);
      cards.push_back(card);
    } catch (const gpu::Unavailable& error) {
      problems.insert(cause_of(error));
    }
  }
  for (const std::string& problem : problems) {
    log_warning("{}: {}", cards.empty() ? "using the CPU" : "leaving out a GPU", problem);
  }
  return cards;
}

/// The cards of every replica of the job, as far as the choice of a precision needs them.
Cards all_cards(const Cards& own, Processes& processes) {
  std::vector<std::string> fields;
  for (const gpu::Card& card : own) {
    fields.insert(fields.end(), {card.name, std::to_string(card.capability), card.uuid});
  }
  fields = processes.concatenate(fields);
  Cards cards;
  for (std::size_t at = 0; at < fields.size(); at += 3) {
    cards.push_back(
        {.name = fields[at], .capability = std::stoi(fields[at + 1]), .uuid = fields[at + 2]});
  }
  return cards;
}

/// Processes that may run on the same cores divide them.
int share_of_cores(Processes& processes) {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::string key = host_name();
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) key += fmt::format(" {}", core);
  }
  return cpu::available_cores() / processes.place_among_equals(key).count;
}

std::string tf32_fault_anywhere(const Cards& cards, Processes& processes) {
  if (cards.empty()) return {};
  const std::vector<std::string> faults = processes.concatenate({gpu::tf32_fault()});
  return *std::max_element(faults.begin(), faults.end());
}

bool can_use_nccl(const Cards& cards, const gpu::Numerics& numerics, Processes& processes) {
  std::set<std::string> distinct;
  for (const gpu::Card& card : cards) distinct.insert(card.uuid);
  // NCCL refuses two ranks on one card.
  if (cards.size() < 2 || distinct.size() < cards.size()) return false;
  std::vector<std::string> problems;
  try {
    gpu::expect_collectives(numerics);
  } catch (const gpu::Unavailable& error) {
    problems.push_back(cause_of(error));
  }
  problems = processes.concatenate(problems);
  if (problems.empty()) return true;
  log_warning("the GPUs will exchange gradients through the CPU, which is slow: {}", problems[0]);
  return false;
}

std::vector<std::string> local_device_names(const Layout& layout, Place process) {
  const int threads = layout.threads_per_replica;
  std::vector<std::string> names(layout.local_replicas,
                                 fmt::format("CPU, {} thread{}", threads, threads == 1 ? "" : "s"));
  std::transform(layout.cards.begin(), layout.cards.end(), names.begin(), gpu::name_of);
  if (process.count > 1) {
    for (std::string& name : names) name += " on " + host_name();
  }
  return names;
}

}  // namespace

Layout lay_out(const JobRequest& request, Processes& processes) {
  expect(request.gpus.empty() || request.cpu_replicas == 0, "job: asked for both CPU and GPUs");
  Layout layout;
  if (!request.gpus.empty()) {
    layout.cards = requested_cards(request, processes);
  } else if (request.cpu_replicas == 0) {
    layout.cards = automatic_cards(request, processes);
  }
  layout.local_replicas =
      std::max({1, request.cpu_replicas, static_cast<int>(layout.cards.size())});
  const std::vector<int> counts = processes.gather(layout.local_replicas);
  layout.first_rank = std::accumulate(counts.begin(), counts.begin() + processes.place().index, 0);
  const int cores = share_of_cores(processes);
  layout.processes_on_machine = processes.place_among_equals(host_name()).count;
  layout.threads_per_replica =
      std::max(1, (request.threads > 0 ? request.threads : cores) / layout.local_replicas);
  layout.device_names = processes.concatenate(local_device_names(layout, processes.place()));

  const Cards cards = all_cards(layout.cards, processes);
  if (!cards.empty() && cards.size() != layout.device_names.size()) {
    throw InputError(
        "only {} of the job's {} replicas have a GPU\n"
        "  run voxwarp devices on each machine to see why, or use the CPU, with --gpu \"\"",
        cards.size(), layout.device_names.size());
  }
  const std::string fault = request.convolves ? tf32_fault_anywhere(cards, processes) : "";
  layout.numerics = {.precision = choose_precision(request.precision, cards, fault),
                     .deterministic = request.deterministic,
                     .is_wary = request.is_wary,
                     .records_graphs = request.records_graphs,
                     .allows_tf32 = fault.empty()};
  layout.uses_nccl = can_use_nccl(cards, layout.numerics, processes);
  return layout;
}

}  // namespace voxwarp
