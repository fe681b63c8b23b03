#include "tests/cuda_double/card_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <map>
#include <span>
#include <string_view>

#include "tests/cuda_double/machine.h"

namespace voxwarp::simulated {
namespace {

// Addresses are never used twice, so a pointer to freed memory stays invalid.
constexpr std::size_t kSpacePerCard = std::size_t{1} << 40;
constexpr std::size_t kSpace = kSpacePerCard * kMostCards;
constexpr std::size_t kGap = std::size_t{1} << 20;

/// The first half is for device pointers, and the second for their contents.
std::byte* space = nullptr;

struct Card {
  std::map<const std::byte*, std::size_t> allocations;
  std::size_t next = kGap;
  std::size_t used = 0;
};

// Never destroyed, as a device may be closed by another static's destructor.
Card& card_numbered(int card) {
  static auto& cards = *new std::array<Card, kMostCards>;
  return cards.at(card);
}

std::size_t offset_in_space(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(space);
}

void explain_bad_access(int, siginfo_t* info, void*) {
  const std::size_t offset = offset_in_space(info->si_addr);
  // The handler has been reset, so any other fault happens again and ends the process as usual.
  if (offset >= 2 * kSpace) return;
  const std::string_view message =
      offset < kSpace ? "simulated GPU: the host touched device memory\n"
                      : "simulated GPU: a kernel touched memory that is not allocated\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, message.data(), message.size());
  std::abort();
}

void reserve_space() {
  void* start =
      mmap(nullptr, 2 * kSpace, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(start != MAP_FAILED, "cannot reserve address space; is ulimit -v set?");
  space = static_cast<std::byte*>(start);
  struct sigaction action {};
  action.sa_sigaction = explain_bad_access;
  action.sa_flags = SA_SIGINFO | SA_RESETHAND;
  sigaction(SIGSEGV, &action, nullptr);
}

std::span<std::byte> pages_behind(std::byte* pointer, std::size_t bytes) {
  const std::size_t slack = offset_in_space(pointer) % getpagesize();
  return {pointer + kSpace - slack, slack + bytes};
}

int owner_of(const void* pointer) {
  return static_cast<int>(offset_in_space(pointer) / kSpacePerCard);
}

/// Mapped, and so high that no count or pair of small numbers looks like it.
bool is_host_pointer(std::byte* pointer) {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  if (address >> 44 == 0 || address >> 47 != 0) return false;
  unsigned char resident = 0;
  return mincore(pointer - address % getpagesize(), 1, &resident) == 0;
}

}  // namespace

bool is_device_pointer(const void* pointer) {
  return space != nullptr && offset_in_space(pointer) < kSpace;
}

void* allocate_on(int card, std::size_t bytes) {
  if (space == nullptr) reserve_space();
  Card& state = card_numbered(card);
  if (state.used + bytes > settings().memory_bytes) return nullptr;
  // It ends at an unmapped page, as nearly as vector loads allow, so that an overrun is caught.
  state.next += (bytes / kGap + 2) * kGap;
  std::byte* pointer = space + card * kSpacePerCard + (state.next - bytes) / 16 * 16;
  require(state.next < kSpacePerCard, "GPU {} has used up its addresses", card);
  state.used += bytes;
  state.allocations.emplace(pointer, bytes);
  const std::span pages = pages_behind(pointer, bytes);
  mprotect(pages.data(), pages.size(), PROT_READ | PROT_WRITE);
  if (!settings().dry_run) std::memset(pages.data(), kPoison, pages.size());
  return pointer;
}

void free_on_card(void* pointer) {
  require(is_device_pointer(pointer), "cudaFree was given a host pointer");
  Card& state = card_numbered(owner_of(pointer));
  const auto allocation = state.allocations.extract(static_cast<std::byte*>(pointer));
  require(!allocation.empty(), "cudaFree was given a pointer that cudaMalloc did not return");
  state.used -= allocation.mapped();
  const std::span pages = pages_behind(static_cast<std::byte*>(pointer), allocation.mapped());
  madvise(pages.data(), pages.size(), MADV_DONTNEED);
  mprotect(pages.data(), pages.size(), PROT_NONE);
}

std::size_t bytes_used_on(int card) { return card_numbered(card).used; }

std::byte* contents_of(const void* pointer, std::size_t bytes, int card, const char* what) {
  require(is_device_pointer(pointer), "{} was given a host pointer", what);
  require(owner_of(pointer) == card, "{} on GPU {} was given a pointer of GPU {}", what, card,
          owner_of(pointer));
  const auto* first = static_cast<const std::byte*>(pointer);
  const auto& allocations = card_numbered(card).allocations;
  const auto after = allocations.upper_bound(first);
  require(after != allocations.begin() &&
              first + bytes <= std::prev(after)->first + std::prev(after)->second,
          "{} reaches memory that is not allocated", what);
  return space + kSpace + offset_in_space(pointer);
}

void redirect_pointers(std::span<std::byte> functor, int card) {
  for (std::size_t at = 0; at + sizeof(void*) <= functor.size(); at += sizeof(void*)) {
    std::byte* pointer = nullptr;
    std::memcpy(&pointer, &functor[at], sizeof pointer);
    if (!is_device_pointer(pointer) && !is_host_pointer(pointer)) continue;
    pointer = contents_of(pointer, 0, card, "a kernel");
    std::memcpy(&functor[at], &pointer, sizeof pointer);
  }
}

}  // namespace voxwarp::simulated
