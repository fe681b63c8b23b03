// Matrices in text and in MATLAB's format.
#include "data/transform/files/conventions.h"
#include "tests/fuzz/target.h"
#include "tests/support/files.h"

namespace voxwarp::fuzz {

std::vector<std::string> seeds(const std::filesystem::path& folder) {
  std::vector<std::string> files{
      "Transform: CompositeTransform_double_2_2\nTransform: Euler2DTransform_float_2_2\n"
      "Parameters: 1 2 3\nFixedParameters: 0 0\nTransform: DisplacementFieldTransform_double_2_2\n"
      "Parameters: 1 2\nFixedParameters: 1 1 0 0 1 1 1 0 0 1\n"};
  const Grid grid{{3, 4, 5}, {}};
  for (const auto& [name, convention] : {std::pair{"a.tfm", Convention::itk},
                                         {"a.mat", Convention::itk},
                                         {"a.lta", Convention::lta},
                                         {"a.txt", Convention::fsl}}) {
    write_matrix(folder / name, Affine::translation({1, 2, 3}), convention, {grid, grid}, 3);
    files.push_back(test::read_file(folder / name));
  }
  return files;
}

void parse(const std::filesystem::path& file) {
  accept_refusal([&] { read_matrix_step(file, Convention::fsl); });
  read_matrix_step(file, {});
}

}  // namespace voxwarp::fuzz
