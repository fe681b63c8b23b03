// ITK's transforms in HDF5. ITK's own reader allocates whatever a file names and reaches past the
// end of too few parameters, and its writer ends the process when the disk is full.
#include <fmt/format.h>

#include "core/error.h"
#include "data/io/atomic_file.h"
#include "data/io/hdf5.h"
#include "data/io/input_file.h"
#include "data/transform/files/conventions.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_hdf5(const fs::path& path) {
  throw InputError("{} is damaged, or holds no transform of ITK's", path.string());
}

Hdf5Handle text_type() {
  const hid_t type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, H5T_VARIABLE);
  return Hdf5Handle(type);
}

hssize_t count_of(hid_t dataset) {
  return H5Sget_simple_extent_npoints(Hdf5Handle(H5Dget_space(dataset)));
}

std::string read_type(hid_t group, const fs::path& path) {
  const Hdf5Handle dataset(H5Dopen2(group, "TransformType", H5P_DEFAULT));
  const Hdf5Handle type(H5Dget_type(dataset));
  char* text = nullptr;
  if (count_of(dataset) != 1 || H5Tis_variable_str(type) <= 0 ||
      H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, static_cast<void*>(&text)) < 0 ||
      text == nullptr)
    refuse_hdf5(path);
  std::string name = text;
  H5free_memory(text);
  return name;
}

/// `what` is Parameters or FixedParameters. Older versions of ITK misspell their names.
std::vector<double> read_numbers(hid_t group, const std::string& what, const fs::path& path) {
  const bool is_misspelt = H5Lexists(group, ("Transform" + what).c_str(), H5P_DEFAULT) <= 0;
  const Hdf5Handle dataset(
      H5Dopen2(group, ((is_misspelt ? "Tranform" : "Transform") + what).c_str(), H5P_DEFAULT));
  const hssize_t count = count_of(dataset);
  const auto most = static_cast<hssize_t>(file_size(path) * kBestCompression / sizeof(float));
  if (count < 0 || count > most || (count > 0 && H5Dget_storage_size(dataset) == 0))
    refuse_hdf5(path);
  std::vector<double> numbers(count);
  if (count > 0 &&
      H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers.data()) < 0)
    refuse_hdf5(path);
  return numbers;
}

bool write_dataset(hid_t place, const char* name, hid_t type, hsize_t count, const void* values) {
  const Hdf5Handle dataset(H5Dcreate2(place, name, type,
                                      Hdf5Handle(H5Screate_simple(1, &count, nullptr)), H5P_DEFAULT,
                                      H5P_DEFAULT, H5P_DEFAULT));
  return H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0;
}

/// The file is made in memory. Empty if that fails.
std::string hdf5_bytes(const ItkRecord& record) {
  const Hdf5Lock library;
  const Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_fapl_core(access, 1 << 20, /*backing_store=*/false);
  const Hdf5Handle file(H5Fcreate("/voxwarp/transform.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access));
  const Hdf5Handle all(H5Gcreate2(file, "TransformGroup", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  const Hdf5Handle group(H5Gcreate2(all, "0", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  const auto write_numbers = [&](const char* name, const std::vector<double>& numbers) {
    return write_dataset(group, name, H5T_NATIVE_DOUBLE, numbers.size(), numbers.data());
  };
  const char* const type = record.type.c_str();
  if (!write_dataset(group, "TransformType", text_type(), 1, static_cast<const void*>(&type)) ||
      !write_numbers("TransformFixedParameters", record.fixed_parameters) ||
      !write_numbers("TransformParameters", record.parameters) ||
      H5Fflush(file, H5F_SCOPE_LOCAL) < 0)
    return {};
  std::string bytes(std::max<ssize_t>(H5Fget_file_image(file, nullptr, 0), 0), '\0');
  return H5Fget_file_image(file, bytes.data(), bytes.size()) < 0 ? "" : bytes;
}

}  // namespace

std::vector<ItkRecord> read_itk_hdf5(const fs::path& path) {
  const Hdf5Lock library;
  const Hdf5Handle file = open_hdf5(path);
  const Hdf5Handle all(H5Gopen2(file, "TransformGroup", H5P_DEFAULT));
  H5G_info_t info{};
  if (H5Gget_info(all, &info) < 0 || info.nlinks == 0) refuse_hdf5(path);
  std::vector<ItkRecord> records;
  for (hsize_t n = 0; n < info.nlinks; ++n) {
    const Hdf5Handle group(H5Gopen2(all, std::to_string(n).c_str(), H5P_DEFAULT));
    ItkRecord& record = records.emplace_back(ItkRecord{read_type(group, path)});
    if (record.type.starts_with("CompositeTransform")) continue;
    record.parameters = read_numbers(group, "Parameters", path);
    record.fixed_parameters = read_numbers(group, "FixedParameters", path);
  }
  return records;
}

void write_itk_hdf5(const fs::path& path, const ItkRecord& record) {
  const std::string bytes = hdf5_bytes(record);
  if (bytes.empty()) throw RunError("there is not enough memory to write {}", path.string());
  write_file_atomically(path, bytes);
}

}  // namespace voxwarp
