#pragma once

#include <vector>

#include "core/named_arrays.h"

namespace voxwarp {

/// What the paths of DeepReg's variables leave unsaid.
struct DeepRegLevels {
  int depth = 0;
  /// The level that each head reads, in the order of the heads.
  std::vector<int> heads;
};

/// Gives the variables of DeepReg's local, unet or global backbone our names and order of axes.
/// Batch norms are marked as long trained, so that their statistics are used uncorrected, as Keras
/// uses them. A variable of any other network is an InputError.
NamedArrays translate_deepreg_variables(const NamedArrays& variables, const DeepRegLevels& levels);

}  // namespace voxwarp
