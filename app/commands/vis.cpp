#include <algorithm>
#include <set>

#include "app/program.h"
#include "core/error.h"
#include "core/log.h"
#include "core/text.h"
#include "data/io/atomic_file.h"
#include "data/io/paths.h"
#include "data/io/volume_file.h"
#include "data/transform/files/transform_file.h"
#include "data/transform/grid_transform.h"
#include "deepreg/ddf_file.h"
#include "report/pictures/picture.h"
#include "workflow/values.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

constexpr int kMostTiles = 100;

struct VisRequest {
  std::vector<std::string> images;
  fs::path folder;
  std::string file_name;
  int milliseconds_per_frame = 50;
  fs::path ddf;
  fs::path transform;
  int warp_frames = 100;
  std::vector<int> slices;
  std::vector<std::string> titles;
  std::vector<int> rows_and_columns;
};

/// "scan" for "folder/scan.nii.gz".
std::string short_name(const std::string& image) {
  fs::path name = fs::path(image).filename();
  if (name.empty()) name = fs::path(image).parent_path().filename();
  if (to_lower_case(name.extension().string()) == ".gz") name = name.stem();
  return name.stem();
}

void reject_equal_names(const std::vector<std::string>& images) {
  std::set<std::string> names;
  for (const std::string& image : images) {
    if (!names.insert(short_name(image)).second) {
      throw InputError(
          "two images are named {}, so one's GIF would replace the other's\n  run vis "
          "for each with its own --save-path",
          short_name(image));
    }
  }
}

std::vector<ShownImage> read_images(const VisRequest& request) {
  std::vector<ShownImage> images;
  for (const std::string& name : request.images) {
    images.emplace_back(read_image(fs::path(expand_home(name))));
  }
  return images;
}

/// Those asked for, or the middle one.
std::vector<int> chosen_slices(const VisRequest& request, int count) {
  for (const int k : request.slices) {
    if (k < 0 || k >= count) {
      throw InputError("--slice-inds has {}\n  the slices are numbered 0 to {}", k, count - 1);
    }
  }
  return request.slices.empty() ? std::vector{count / 2} : request.slices;
}

void save(const VisRequest& request, const std::string& name, const std::string& bytes) {
  write_file_atomically(request.folder / name, bytes);
  log_info("wrote {}", (request.folder / name).string());
}

void animate_slices(const VisRequest& request) {
  reject_equal_names(request.images);
  const std::vector<ShownImage> images = read_images(request);
  for (std::size_t n = 0; n < images.size(); ++n) {
    const auto frame = [&](int k) { return images[n].slice(k); };
    save(request, short_name(request.images[n]) + ".gif",
         encode_gif(images[n].slices(), frame, request.milliseconds_per_frame));
  }
}

void animate_warp(const VisRequest& request) {
  if (request.ddf.empty() && request.transform.empty()) {
    throw InputError("--mode 1 needs a field\n  give --ddf-path, or --transform");
  }
  reject_equal_names(request.images);
  const std::vector<ShownImage> images = read_images(request);
  for (std::size_t n = 0; n < images.size(); ++n) {
    const Grid& grid = images[n].grid();
    Image start;
    Image end;
    if (request.ddf.empty()) {
      end = read_field(request.transform);
      start = Image::filled(end.grid, 0, 3);
    } else {
      const Image ddf = read_ddf(request.ddf, grid);
      end = ddf_to_field(ddf, grid);
      start = ddf_to_field(Image::filled(ddf.grid, 0, 3), grid);
    }
    for (const int k : chosen_slices(request, end.extent().k)) {
      const auto frame = [&](int step) {
        return images[n].warped_slice(start, end, step / (request.warp_frames - 1.0), k);
      };
      save(request, fmt::format("{}_slice_{}.gif", short_name(request.images[n]), k),
           encode_gif(request.warp_frames, frame, request.milliseconds_per_frame));
    }
  }
}

void tile_slices(const VisRequest& request) {
  const std::string name = request.file_name.empty() ? "visualisation.png" : request.file_name;
  const std::string extension = to_lower_case(fs::path(name).extension().string());
  const std::size_t format =
      position_among("the extension of --fname", extension, {".png", ".jpg", ".jpeg"});
  std::vector<std::string> titles = request.titles;
  if (titles.empty())
    std::ranges::transform(request.images, std::back_inserter(titles), short_name);
  if (titles.size() != request.images.size()) {
    throw InputError("--col-titles has {} titles for {} images", titles.size(),
                     request.images.size());
  }
  const std::vector<ShownImage> images = read_images(request);
  const int fewest = std::ranges::min_element(images, {}, &ShownImage::slices)->slices();
  std::vector<Picture> tiles;
  for (const int k : chosen_slices(request, fewest)) {
    for (const ShownImage& image : images) tiles.push_back(image.slice(k));
  }
  const Picture sheet = tile(tiles, static_cast<int>(images.size()), titles);
  save(request, name, format == 0 ? encode_png(sheet) : encode_jpeg(sheet, 95));
}

void animate_tiles(const VisRequest& request) {
  const std::string name = request.file_name.empty() ? "visualisation.gif" : request.file_name;
  position_among("the extension of --fname", to_lower_case(fs::path(name).extension().string()),
                 {".gif"});
  const std::vector<int>& size = request.rows_and_columns;
  if (size.size() != 2 || size[0] < 1 || Index{size[0]} * size[1] != std::ssize(request.images)) {
    throw InputError("--size does not fit {} images\n  expected ROWS,COLUMNS with that product",
                     request.images.size());
  }
  const std::vector<ShownImage> images = read_images(request);
  for (std::size_t n = 1; n < images.size(); ++n) {
    if (images[n].slices() != images[0].slices()) {
      throw InputError("{} has {} slices and {} has {}\n  --mode 3 needs as many in each",
                       request.images[0], images[0].slices(), request.images[n],
                       images[n].slices());
    }
  }
  const auto frame = [&](int k) {
    std::vector<Picture> tiles;
    tiles.reserve(images.size());
    for (const ShownImage& image : images) tiles.push_back(image.slice(k));
    return tile(tiles, size[1]);
  };
  save(request, name, encode_gif(images[0].slices(), frame, request.milliseconds_per_frame));
}

/// A warning and not an error, because scripts for DeepReg may give every flag in every mode.
void warn_of_idle_flags(const Flags& flags, const std::string& mode) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kModesOfFlags{
      {{"--interval", "013"},
       {"--ddf-path", "1"},
       {"--transform", "1"},
       {"--num-interval", "1"},
       {"--slice-inds", "12"},
       {"--fname", "23"},
       {"--col-titles", "2"},
       {"--size", "3"}}};
  for (const auto& [flag, modes] : kModesOfFlags) {
    if (flags.given(flag) && modes.find(mode) == std::string_view::npos) {
      log_warning("{} has no effect with --mode {}", flag, mode);
    }
  }
}

}  // namespace

int run_vis(Flags& flags) {
  VisRequest request;
  std::string mode;
  std::string images;
  std::string slices;
  std::string titles;
  std::string size = "2,2";
  flags.require("--mode,-m", mode,
                "0: a GIF through the slices; 1: a GIF of the warp growing; 2: a sheet of slices; "
                "3: a GIF of several images side by side");
  flags.require("--image-paths,-i", images, "the images, separated by commas");
  flags.add("--save-path,-s", request.folder, "the folder for the pictures (default: this one)");
  flags.add("--interval", request.milliseconds_per_frame, "milliseconds a frame (default 50)");
  flags.add("--ddf-path", request.ddf, "mode 1: a DeepReg field");
  flags.add("--transform", request.transform, "mode 1: an ITK displacement field instead");
  flags.add("--num-interval", request.warp_frames, "mode 1: how many frames (default 100)");
  flags.add("--slice-inds", slices,
            "modes 1, 2: slices along the third axis (default: the middle)");
  flags.add("--fname", request.file_name, "modes 2, 3: the picture's file name");
  flags.add("--col-titles", titles, "mode 2: a title for each image (default: its name)");
  flags.add("--size", size, "mode 3: ROWS,COLUMNS (default 2,2)");
  flags.parse("voxwarp vis -m 2 -i fixed.nii.gz,result/warped_image.nii.gz --slice-inds 10,20");
  flags.allow_one_of({"--ddf-path", "--transform"});
  const std::array modes{animate_slices, animate_warp, tile_slices, animate_tiles};
  const auto draw = modes[position_among("--mode", mode, {"0", "1", "2", "3"})];
  warn_of_idle_flags(flags, mode);
  request.images = split_at_commas(images);
  // A list that a shell loop built ends with a comma.
  std::erase(request.images, "");
  request.titles = split_at_commas(titles);
  request.slices = whole_numbers_in("--slice-inds", slices);
  request.rows_and_columns = whole_numbers_in("--size", size);
  if (request.images.empty() || request.images.size() > kMostTiles ||
      request.slices.size() > kMostTiles) {
    throw InputError("expected 1 to {0} images, and at most {0} slices", kMostTiles);
  }
  if (request.milliseconds_per_frame < 1) throw InputError("--interval must be at least 1");
  if (request.warp_frames < 2) throw InputError("--num-interval must be at least 2");
  make_output_folder(request.folder);
  draw(request);
  return kExitDone;
}

}  // namespace voxwarp
