// A device pointer points into address space that nothing may touch. The bytes are kept elsewhere,
// and only queued work is given their place, after a check of who owns them.
#pragma once

#include <cstddef>
#include <span>

namespace voxwarp::simulated {

/// Fills new memory: NaN in every floating-point type, and -1 in integers.
constexpr int kPoison = 0xff;

/// Null if the card is full.
void* allocate_on(int card, std::size_t bytes);
void free_on_card(void* pointer);
std::size_t bytes_used_on(int card);

/// Where the bytes are. They must lie within one allocation of `card`; `what` uses them.
std::byte* contents_of(const void* pointer, std::size_t bytes, int card, const char* what);
bool is_device_pointer(const void* pointer);

/// Redirects the pointers among the bytes of a kernel's functor to their contents. It must hold no
/// pointer to the host or to another card.
void redirect_pointers(std::span<std::byte> functor, int card);

}  // namespace voxwarp::simulated
