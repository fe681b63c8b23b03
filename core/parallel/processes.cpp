#include "core/parallel/processes.h"

#include <algorithm>
#include <limits>

#include "core/parallel/transport.h"

namespace voxwarp {
namespace {

int as_message_size(std::size_t bytes) {
  expect(bytes <= std::numeric_limits<int>::max(), "{} bytes are too many for one message", bytes);
  return static_cast<int>(bytes);
}

}  // namespace

Place Processes::place() const {
  return transport_ ? Place{transport_->process(), transport_->processes()} : Place{};
}

std::vector<std::string> Processes::concatenate(const std::vector<std::string>& texts) {
  std::string own;
  for (const std::string& text : texts) own += text + '\0';
  const std::vector<std::size_t> lengths = gather(own.size());
  const std::size_t longest = *std::max_element(lengths.begin(), lengths.end());
  own.resize(longest);
  std::string all(longest * lengths.size(), '\0');
  gather_bytes(own.data(), all.data(), longest);

  std::vector<std::string> result;
  for (std::size_t process = 0; process < lengths.size(); ++process) {
    for (std::size_t at = 0; at < lengths[process]; at += result.back().size() + 1) {
      result.emplace_back(&all[process * longest + at]);
    }
  }
  return result;
}

Place Processes::place_among_equals(const std::string& key) {
  const std::vector<std::string> keys = concatenate({key});
  return {static_cast<int>(std::count(keys.begin(), keys.begin() + place().index, key)),
          static_cast<int>(std::count(keys.begin(), keys.end(), key))};
}

// MPI_Allreduce promises neither an order nor equal bits everywhere. Here each process adds up one
// slice and shares it, which moves no more data.
template <class T>
void Processes::sum(std::span<T> values) {
  if (transport_ == nullptr) return;
  const std::size_t count = transport_->processes();
  const std::size_t slice = (values.size() + count - 1) / count;
  std::vector<T> whole(values.begin(), values.end());
  whole.resize(slice * count);
  std::vector<T> terms(whole.size());
  transport_->start_all_to_all(whole.data(), terms.data(), as_message_size(slice * sizeof(T)));
  wait();
  for (std::size_t process = 1; process < count; ++process) {
    for (std::size_t at = 0; at < slice; ++at) terms[at] += terms[process * slice + at];
  }
  gather_bytes(terms.data(), whole.data(), slice * sizeof(T));
  std::copy_n(whole.begin(), values.size(), values.begin());
}

template void Processes::sum(std::span<float>);
template void Processes::sum(std::span<double>);

void Processes::mark_failed() {
  if (transport_ != nullptr) transport_->mark_failed();
}

void Processes::gather_bytes(const void* sent, void* received, std::size_t bytes) {
  if (transport_ == nullptr) {
    std::copy_n(static_cast<const std::byte*>(sent), bytes, static_cast<std::byte*>(received));
    return;
  }
  transport_->start_all_gather(sent, received, as_message_size(bytes));
  wait();
}

// An exchange that is given up is never advanced again, so its buffers may go.
void Processes::wait() {
  poll_until([this](Seconds waited) {
    if (waited > timeout_) throw timed_out("the other processes", timeout_);
    try {
      return transport_->is_done();
    } catch (const std::runtime_error& error) {
      throw RunError("lost contact with another process: {}", error.what());
    }
  });
}

}  // namespace voxwarp
