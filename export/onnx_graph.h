#pragma once

#include "core/trace.h"

namespace onnx {
class GraphProto;
}

namespace voxwarp {

/// The first in which GridSample takes volumes.
constexpr int kOnnxOpset = 20;

/// Writes the steps of one pair's forward pass as nodes on tensors of [N, C, I, J, K], for any N.
/// The trace's inputs are named moving and fixed, and the step `output` ddf.
void write_graph(const Trace& trace, int output, onnx::GraphProto& graph);

}  // namespace voxwarp
