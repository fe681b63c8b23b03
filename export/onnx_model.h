#pragma once

#include <filesystem>
#include <string>

#include "engine/checkpoint/checkpoint.h"

namespace voxwarp {

/// Writes the network as an ONNX model, with its preprocessing as metadata; docs/python.md
/// describes both. A network that gives no field is an InputError.
void write_onnx(const std::filesystem::path& path, const FoundCheckpoint& checkpoint,
                const std::string& build);

}  // namespace voxwarp
