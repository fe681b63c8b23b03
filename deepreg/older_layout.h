#pragma once

#include "core/config/setting.h"

namespace voxwarp {

/// Rewrites what `config` holds in the layout of DeepReg 0.1.1 and before, and leaves the rest as
/// it is. That layout keeps options for components that are not chosen; they are dropped, and the
/// log says so.
void translate_older_layout(Setting& config);

}  // namespace voxwarp
