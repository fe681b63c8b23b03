#pragma once

#include "data/scan.h"

namespace voxwarp {

/// A textured body with four organs, labelled 1 to 4, on 32^3 voxels of 2 mm, with a mask of the
/// body and landmarks. All phantoms are smooth deformations of one anatomy; those of one subject
/// have part of the deformation in common.
Scan make_phantom(int subject, int visit);

}  // namespace voxwarp
