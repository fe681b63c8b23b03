// The data that a run began with, as its folder lists it: files.txt has each file's size, and
// checksums.txt what was read from it and how the splits and pairs were made. held_out.txt names
// the images that validation took out of the training data.
#pragma once

#include "engine/training/trainer.h"

namespace voxwarp {

void record_data(const RunPlan& plan);

/// An InputError that names what differs from the record. The files may have moved to other
/// folders.
void expect_recorded_data(const RunPlan& plan);

}  // namespace voxwarp
