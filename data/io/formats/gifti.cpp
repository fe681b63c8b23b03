// Through the GIFTI library that ITK carries.
extern "C" {
#include <gifti_io.h>
}

#include <memory>
#include <mutex>

#include "core/error.h"
#include "core/log.h"
#include "data/geometry/grid.h"
#include "data/io/atomic_file.h"
#include "data/io/formats/meshes.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

/// The library keeps its parser's state in globals.
std::mutex library_mutex;

class Gifti {
 public:
  explicit Gifti(fs::path path) : path_(std::move(path)) {
    gifti_set_verb(0);
    image_.reset(gifti_read_image(path_.c_str(), 1));
    if (!image_) refuse_mesh(path_);
  }

  /// With arrays of zeros.
  Gifti(std::size_t vertices, std::size_t triangles) {
    const std::array<int, GIFTI_DARRAY_DIM_LEN> sizes{static_cast<int>(vertices), 3};
    image_.reset(
        gifti_create_image(2, NIFTI_INTENT_POINTSET, NIFTI_TYPE_FLOAT32, 2, sizes.data(), 0));
    if (!image_) throw std::bad_alloc();
    giiDataArray& faces = *image_->darray[1];
    faces.intent = NIFTI_INTENT_TRIANGLE;
    faces.datatype = NIFTI_TYPE_INT32;
    faces.dims[0] = static_cast<int>(triangles);
    faces.nvals = 3LL * faces.dims[0];
    if (gifti_alloc_DA_data(image_.get(), nullptr, 0) != 0) throw std::bad_alloc();
  }

  /// Rows of three.
  template <class Number>
  struct Table {
    giiDataArray* array;

    std::size_t rows() const { return array != nullptr ? array->dims[0] : 0; }
    Number& operator()(std::size_t row, std::size_t column) const {
      const bool is_by_column = array->ind_ord == GIFTI_IND_ORD_COL_MAJOR;
      return static_cast<Number*>(
          array->data)[is_by_column ? column * rows() + row : 3 * row + column];
    }
  };

  Table<float> vertices() const { return {find(NIFTI_INTENT_POINTSET, NIFTI_TYPE_FLOAT32)}; }
  Table<std::int32_t> triangles() const { return {find(NIFTI_INTENT_TRIANGLE, NIFTI_TYPE_INT32)}; }

  void write(const Points& vertices_lps, const fs::path& out) const {
    const Table<float> table = vertices();
    for (std::size_t n = 0; n < table.rows(); ++n) {
      for (int axis = 0; axis < 3; ++axis)
        table(n, axis) = static_cast<float>(kRasToLps(vertices_lps.at(n))[axis]);
    }
    // Text would be rounded, and external data would be written over the input's.
    for (int n = 0; n < image_->numDA; ++n) {
      giiDataArray& array = *image_->darray[n];
      array.encoding = GIFTI_ENCODING_B64GZ;
      if (array.ext_fname != nullptr) array.ext_fname[0] = '\0';
    }
    StagedFiles file;
    const fs::path place = file.stage(out);
    // The library does not notice a full disk, so the file is read back.
    if (gifti_write_image(image_.get(), place.c_str(), 1) != 0 ||
        !Owner(gifti_read_image(place.c_str(), 0), gifti_free_image))
      throw RunError("cannot write {}\n  check the folder and its disk", out.string());
    file.commit({});
  }

 private:
  using Owner = std::unique_ptr<gifti_image, int (*)(gifti_image*)>;

  giiDataArray* find(int intent, int type) const {
    giiDataArray* array = gifti_find_DA(image_.get(), intent, 0);
    if (array != nullptr && (array->datatype != type || array->num_dim != 2 ||
                             array->dims[1] != 3 || array->data == nullptr))
      refuse_mesh(path_);
    return array;
  }

  std::scoped_lock<std::mutex> lock_{library_mutex};
  fs::path path_;
  Owner image_{nullptr, gifti_free_image};
};

/// FreeSurfer notes the offset whether or not it has been applied since.
void warn_of_offset(const giiDataArray& vertices, const fs::path& mesh) {
  const bool is_in_scanner =
      vertices.numCS > 0 && vertices.coordsys[0]->dataspace != nullptr &&
      std::string_view(vertices.coordsys[0]->dataspace) == "NIFTI_XFORM_SCANNER_ANAT";
  for (const char* key : {"VolGeomC_R", "VolGeomC_A", "VolGeomC_S"}) {
    const char* offset = gifti_get_meta_value(&vertices.meta, key);
    if (is_in_scanner || offset == nullptr || std::strtod(offset, nullptr) == 0) continue;
    return log_warning(
        "{} notes a FreeSurfer offset, and is taken to be in the scanner's RAS as it is\n  if it "
        "was converted without --to-scanner, give the FreeSurfer surface itself",
        mesh.string());
  }
}

Points vertices_in(const fs::path& mesh) {
  const Gifti file(mesh);
  const auto table = file.vertices();
  Points all;
  for (std::size_t n = 0; n < table.rows(); ++n)
    all.push_back(kRasToLps({table(n, 0), table(n, 1), table(n, 2)}));
  // The library fills an array that is cut short with zeros, and says nothing.
  if (all.size() > 2 && length(all.back()) + length(all[all.size() - 2]) == 0) refuse_mesh(mesh);
  if (!all.empty()) warn_of_offset(*table.array, mesh);
  return all;
}

Triangles gifti_triangles(const fs::path& mesh) {
  const Gifti file(mesh);
  const auto table = file.triangles();
  Triangles all(3 * table.rows());
  for (std::size_t n = 0; n < all.size(); ++n) all[n] = table(n / 3, n % 3);
  return all;
}

void write_gifti(const Points& vertices, const Triangles& triangles, const fs::path& out) {
  const Gifti file(vertices.size(), triangles.size() / 3);
  const auto table = file.triangles();
  for (std::size_t n = 0; n < triangles.size(); ++n) table(n / 3, n % 3) = triangles[n];
  file.write(vertices, out);
}

}  // namespace

const MeshFormat kGifti{vertices_in, gifti_triangles,
                        [](const fs::path& mesh, const Points& vertices, const fs::path& out) {
                          Gifti(mesh).write(vertices, out);
                        },
                        write_gifti};

}  // namespace voxwarp
