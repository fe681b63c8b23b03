#pragma once

#include <functional>
#include <string>

#include "core/shape.h"
#include "data/io/atomic_file.h"

namespace voxwarp {

/// Bytes that are made a block at a time, so that they are never all in memory.
struct Blocks {
  Index count = 0;
  /// Called from several threads.
  std::function<std::string(Index)> make;
};

void append_plain(AtomicFile& file, const Blocks& blocks);

/// Appends one gzip member, compressed on the calling thread's parallel_for. Its bytes do not
/// depend on the number of threads.
void append_gzip(AtomicFile& file, const Blocks& blocks);

}  // namespace voxwarp
