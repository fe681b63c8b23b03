// Registers two scans as `voxwarp register` does, and writes the transform.
#include <voxwarp/voxwarp.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: register_pair FIXED MOVING OUT.nii.gz\n";
    return 2;
  }
  try {
    using namespace voxwarp;
    const Pair pair{.fixed = read_scan(argv[1]), .moving = read_scan(argv[2])};
    const auto device = open_device();

    const Transform transform = register_pair(pair, *device);
    write_transform(argv[3], transform, pair.fixed.image.grid);

    const Scores scores = score(pair, transform, {.start = align(pair, Alignment::centre)});
    std::cout << "correlation: " << scores["correlation"] << " (" << scores["correlation_before"]
              << " before)\nfolded: " << scores["folded_strict_percent"] << "%\n";
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
