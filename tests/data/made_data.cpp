#include "tests/data/made_data.h"

#include <cctype>
#include <sstream>

namespace voxwarp::test {
namespace {

std::vector<std::string> parts_of(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

Setting& child_of(Setting& parent, const std::string& key) {
  if (std::isdigit(key.front()) == 0) {
    return parent.find(key) != nullptr ? *parent.find(key) : parent.set(key, {});
  }
  parent.kind = Setting::Kind::list;
  if (parent.children.size() <= std::stoul(key)) parent.children.emplace_back();
  return parent.children.at(std::stoul(key));
}

const Grid kSmallGrid{{6, 7, 5}, kRasToLps};

}  // namespace

Setting settings(const std::vector<std::string>& assignments) {
  Setting root = Setting::map();
  for (const std::string& assignment : assignments) {
    const std::size_t equals = assignment.find('=');
    Setting* at = &root;
    for (const std::string& key : parts_of(assignment.substr(0, equals), '.')) {
      at = &child_of(*at, key);
    }
    at->text = assignment.substr(equals + 1);
    at->kind =
        at->text.find(',') == std::string::npos ? Setting::Kind::scalar : Setting::Kind::list;
    at->children.clear();
    if (at->kind == Setting::Kind::scalar) continue;
    for (const std::string& item : parts_of(at->text, ',')) {
      at->children.push_back(Setting::scalar(item));
    }
  }
  return root;
}

Dataset open_with(const std::vector<std::string>& assignments, const OpeningOptions& opening) {
  Setting config = settings(assignments);
  if (config.find("type") == nullptr) config.set("type", Setting::scalar("unpaired"));
  const bool is_paired = config.find("type")->text == "paired";
  for (const char* side : {"moving_image_shape", "fixed_image_shape"}) {
    const char* key = is_paired ? side : "image_shape";
    if (config.find(key) == nullptr) config.set(key, setting_of(Extent::cube(8)));
  }
  return open_dataset(from_config<DatasetOptions>(config), opening);
}

Preprocessing preprocessing_with(const std::vector<std::string>& assignments, Extent shape) {
  auto preprocessing = from_config<Preprocessing>(settings(assignments));
  preprocessing.moving_shape = preprocessing.fixed_shape = shape;
  return preprocessing;
}

Augmentation augmentation_with(const std::vector<std::string>& assignments) {
  Setting config;
  config.set("data_augmentation", settings(assignments));
  return from_config<Augmentation>(config);
}

Image noise_on(const Grid& grid, int seed) {
  RandomStream random({.sample = seed});
  Image noise = Image::filled(grid);
  for (float& value : noise.values) value = static_cast<float>(random.uniform(10, 200));
  return noise;
}

Vec3 centroid_of(const Image& volume) {
  Vec3 moment;
  double mass = 0;
  const Extent extent = volume.extent();
  for (int k = 0; k < extent.k; ++k) {
    for (int j = 0; j < extent.j; ++j) {
      for (int i = 0; i < extent.i; ++i) {
        moment = moment + volume.at(i, j, k) * Vec3::of(i, j, k);
        mass += volume.at(i, j, k);
      }
    }
  }
  return (1 / mass) * moment;
}

void write_noise(const std::filesystem::path& path) {
  write_volume(path, noise_on(kSmallGrid, static_cast<int>(std::filesystem::hash_value(path))));
}

void write_ids(const std::filesystem::path& path, const std::vector<int>& ids) {
  Image label = Image::filled(kSmallGrid);
  for (int n = 0; n < std::ssize(ids); ++n) label.at(1 + n, 3, 2) = static_cast<float>(ids[n]);
  write_volume(path, label, VolumeKind::label);
}

void write_labelled(const std::filesystem::path& folder, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    write_noise(folder / "images" / (name + ".nii"));
    write_ids(folder / "labels" / (name + ".nii"));
  }
}

}  // namespace voxwarp::test
