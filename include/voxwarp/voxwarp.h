// The whole library. docs/library.md shows how to use it.
#pragma once

#include "voxwarp/registration.h"
#include "voxwarp/training.h"
