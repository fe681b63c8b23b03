#pragma once

namespace voxwarp {

/// While one lives, what its own thread logs is dropped.
class MutedLog {
 public:
  MutedLog();
  MutedLog(const MutedLog&) = delete;
  MutedLog& operator=(const MutedLog&) = delete;
  ~MutedLog();
};

}  // namespace voxwarp
