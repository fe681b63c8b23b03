#include "data/io/pairs_file.h"
#include "data/io/points_file.h"
#include "tests/fuzz/target.h"

namespace voxwarp::fuzz {

std::vector<std::string> seeds(const std::filesystem::path&) {
  return {"\xef\xbb\xbfTitle\r\nid,fixed,moving,fixed_label\r\n1,\"a,\"\"b\",c\\\xe9,d\r\n,e,f",
          "# CoordinateSystem = RAS\n# columns = id,x,y,z\na,1,2,3,0\n",
          "index\n1\n1 2 3\n",
          "# x y z\n1.5 -2 3e1\n",
          "X (mm);Y;Z;name\n1,5;2;3;a\n",
          {"\xff\xfe"
           "1\0,\0"
           "2\0,\0"
           "3\0",
           12}};
}

void parse(const std::filesystem::path& file) {
  accept_refusal([&] { read_pairs(file); });
  accept_refusal([&] { read_points(file, PointSpace::voxel1, Grid{{10, 10, 1}, {}}); });
  read_points(file, PointSpace::ras, Grid{Extent::cube(10), {}});
}

}  // namespace voxwarp::fuzz
