// What the readers and writers of HDF5 files share.
#pragma once

#include <hdf5.h>

#include <filesystem>
#include <mutex>

namespace voxwarp {

/// Locks the HDF5 library, which most builds leave unsafe for threads, and stops it printing its
/// errors, which a host program may want afterwards. MINC uses it too.
class Hdf5Lock {
 public:
  Hdf5Lock();
  Hdf5Lock(const Hdf5Lock&) = delete;
  Hdf5Lock& operator=(const Hdf5Lock&) = delete;
  ~Hdf5Lock();

 private:
  std::unique_lock<std::mutex> lock_;
  H5E_auto2_t print_ = nullptr;
  void* print_data_ = nullptr;
};

/// Owns an identifier of any kind. A negative one stands for a call that failed.
class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id) : id_(id) {}
  Hdf5Handle(const Hdf5Handle&) = delete;
  Hdf5Handle& operator=(const Hdf5Handle&) = delete;
  ~Hdf5Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

/// For reading. An InputError if that fails.
Hdf5Handle open_hdf5(const std::filesystem::path& path);

}  // namespace voxwarp
