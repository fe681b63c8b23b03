// TensorFlow's checkpoint format: <prefix>.index is a LevelDB table from a variable's path to a
// protobuf record that locates its bytes in one of the files <prefix>.data-<shard>-of-<shards>.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

#include "core/host_array.h"

namespace voxwarp {

/// The variables whose paths are `wanted`, which must be float32, with TensorFlow's order of axes.
/// Their checksums are verified. Every failure is an InputError.
NamedArrays read_tensor_bundle(const std::filesystem::path& prefix,
                               const std::function<bool(std::string_view)>& wanted);

}  // namespace voxwarp
