#include "data/io/hdf5.h"

#include "core/error.h"
#include "data/io/input_file.h"

namespace voxwarp {

Hdf5Lock::Hdf5Lock() {
  static std::mutex mutex;
  lock_ = std::unique_lock(mutex);
  H5Eget_auto2(H5E_DEFAULT, &print_, &print_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Hdf5Lock::~Hdf5Lock() { H5Eset_auto2(H5E_DEFAULT, print_, print_data_); }

Hdf5Handle open_hdf5(const std::filesystem::path& path) {
  check_readable(path);
  const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
  if (file < 0) {
    throw InputError(
        "{} cannot be opened as an HDF5 file\n  it is damaged, or another program is writing it",
        path.string());
  }
  return Hdf5Handle(file);
}

}  // namespace voxwarp
