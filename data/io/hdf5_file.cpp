#include "data/io/volume_file.h"

#include <algorithm>

#include "core/error.h"
#include "data/io/formats/formats.h"
#include "data/io/formats/voxels.h"
#include "data/io/hdf5.h"

namespace voxwarp {
namespace {

std::string link_name(hid_t file, hsize_t position) {
  const auto copy_name = [&](char* name, std::size_t size) {
    return H5Lget_name_by_idx(file, ".", H5_INDEX_NAME, H5_ITER_INC, position, name, size,
                              H5P_DEFAULT);
  };
  std::string name(std::max<ssize_t>(copy_name(nullptr, 0), 0), '\0');
  copy_name(name.data(), name.size() + 1);
  return name;
}

std::string only_dataset(const std::filesystem::path& path) {
  const std::vector<std::string> names = list_h5_datasets(path);
  if (names.size() == 1) return names.front();
  throw InputError(
      "{} holds {} datasets, where one volume is expected\n"
      "  read it as a split with format: h5, or save the volume in a file of its own",
      path.string(), names.size());
}

// As in NumPy, the last axis of a dataset is the fastest: [i][j][k][channel].
void fill_transposed(Image& volume, const std::vector<float>& stored) {
  const Extent extent = volume.extent();
  volume.values.resize(stored.size());
  auto next = stored.begin();
  for (int i = 0; i < extent.i; ++i) {
    for (int j = 0; j < extent.j; ++j) {
      for (int k = 0; k < extent.k; ++k) {
        for (int c = 0; c < volume.channels; ++c) volume.at(i, j, k, c) = *next++;
      }
    }
  }
}

}  // namespace

std::vector<std::string> list_h5_datasets(const std::filesystem::path& path) {
  const Hdf5Lock library;
  const Hdf5Handle file = open_hdf5(path);
  H5G_info_t group{};
  H5Gget_info(file, &group);
  std::vector<std::string> names;
  for (hsize_t position = 0; position < group.nlinks; ++position) {
    const std::string name = link_name(file, position);
    const Hdf5Handle object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
    if (object < 0) throw InputError("{} is damaged: cannot open \"{}\"", path.string(), name);
    if (H5Iget_type(object) == H5I_DATASET) names.push_back(name);
  }
  return names;
}

StoredVolume read_hdf5(const VolumeSource& source, LargeIds* ids) {
  const std::string key = source.h5_dataset.empty() ? only_dataset(source.path) : source.h5_dataset;
  const std::string name = to_string(source);
  const Hdf5Lock library;
  const Hdf5Handle file = open_hdf5(source.path);
  const Hdf5Handle dataset(H5Dopen2(file, key.c_str(), H5P_DEFAULT));
  if (dataset < 0) throw InputError("{} has no dataset \"{}\"", source.path.string(), key);

  const Hdf5Handle space(H5Dget_space(dataset));
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  const int rank = H5Sget_simple_extent_dims(space, sizes.data(), nullptr);
  if (rank < 3) throw InputError("{} has {} axes, where a volume has 3 or 4", name, rank);
  Image volume = volume_of_sizes(name, {sizes.begin(), sizes.begin() + rank});
  volume.grid.voxel_to_lps = kRasToLps;
  if (H5Dget_storage_size(dataset) == 0) {
    throw InputError("{} was given a size but no values\n  export it again", name);
  }

  std::vector<float> stored(value_count(volume));
  const bool has_ids =
      ids != nullptr && H5Tget_class(Hdf5Handle(H5Dget_type(dataset))) == H5T_INTEGER;
  std::vector<std::int64_t> whole(has_ids ? stored.size() : 0);
  if (H5Dread(dataset, has_ids ? H5T_NATIVE_INT64 : H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT,
              has_ids ? static_cast<void*>(whole.data()) : stored.data()) < 0) {
    throw InputError(
        "cannot read the values of {}\n  they are damaged, not numbers, or compressed by a filter "
        "other than gzip, such as h5py's lzf",
        name);
  }
  if (has_ids)
    decode(reinterpret_cast<const char*>(whole.data()), {.type = NumberType::i64, .ids = ids},
           stored);
  fill_transposed(volume, stored);
  return {std::move(volume)};
}

}  // namespace voxwarp
