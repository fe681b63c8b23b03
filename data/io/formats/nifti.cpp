// nifti_clib supplies the headers and their arithmetic. Its own file reader is passed over, since
// it allocates what a header asks for, fills a short file with zeros and prints its errors.
#include <nifti1_io.h>

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "core/error.h"
#include "core/text.h"
#include "data/io/formats/formats.h"
#include "data/io/limits.h"
#include "data/io/warn_once.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;

// In the order of NumberType.
constexpr std::array<short, 10> kDatatypes = {DT_UINT8,   DT_INT8,   DT_UINT16, DT_INT16,
                                              DT_UINT32,  DT_INT32,  DT_UINT64, DT_INT64,
                                              DT_FLOAT32, DT_FLOAT64};
// After the header of a single file, to say whether extensions follow.
constexpr Index kExtenderBytes = 4;
constexpr std::string_view kFieldNote =
    "displacements in LPS mm, from fixed points to moving points";

/// The fields of a NIfTI-2 header that are read, named as in nifti_1_header. ITK's copy of
/// nifti_clib knows only version 1.
struct Nifti2Header {
  static constexpr int kBytes = 540;

  /// `bytes` are the kBytes at the start of the file.
  Nifti2Header(std::string_view bytes, std::endian order) {
    const auto read_one = [&]<class Field>(std::size_t& offset, Field& field) {
      char* first = static_cast<char*>(std::memcpy(&field, &bytes[offset], sizeof field));
      constexpr std::size_t kNumberBytes = sizeof(std::remove_extent_t<Field>);
      for (std::size_t n = 0; order != std::endian::native && n < sizeof field; n += kNumberBytes) {
        std::reverse(first + n, first + n + kNumberBytes);
      }
      offset += sizeof field;
    };
    const auto read_from = [&](std::size_t offset, auto&... fields) {
      (read_one(offset, fields), ...);
    };
    read_from(12, datatype);
    read_from(16, dim);
    read_from(80, intent_p1);
    read_from(216, toffset);
    read_from(240, descrip);
    read_from(104, pixdim, vox_offset, scl_slope, scl_inter);
    read_from(344, qform_code, sform_code, quatern_b, quatern_c, quatern_d, qoffset_x, qoffset_y,
              qoffset_z, srow_x, srow_y, srow_z);
    read_from(500, xyzt_units, intent_code, intent_name);
  }

  std::int16_t datatype;
  std::int64_t dim[8];
  double pixdim[8];
  std::int64_t vox_offset;
  double scl_slope, scl_inter;
  std::int32_t qform_code, sform_code;
  double quatern_b, quatern_c, quatern_d;
  double qoffset_x, qoffset_y, qoffset_z;
  double srow_x[4], srow_y[4], srow_z[4];
  std::int32_t xyzt_units, intent_code;
  char intent_name[16], descrip[80];
  double intent_p1, toffset;
};

// What a header says about the geometry, in RAS millimetres.
struct Forms {
  std::optional<Affine> sform;
  std::optional<Affine> qform;
  Vec3 pixdim;
  /// Of the sform, or without one of the qform.
  int code = 0;
};

template <class Number>
Affine affine_of_rows(const Number* x, const Number* y, const Number* z) {
  const auto column = [&](int n) { return Vec3{x[n], y[n], z[n]}; };
  return {{{column(0), column(1), column(2)}}, column(3)};
}

template <class Header>
Forms forms_of(const Header& header) {
  const int unit = XYZT_TO_SPACE(header.xyzt_units);
  const double mm = unit == NIFTI_UNITS_METER ? 1e3 : unit == NIFTI_UNITS_MICRON ? 1e-3 : 1;
  const Affine to_mm{Matrix3::diagonal(Vec3::all(mm)), {}};
  Vec3 pixdim;
  for (int axis = 0; axis < 3; ++axis) {
    const double size = header.pixdim[axis + 1];
    pixdim[axis] = std::isnormal(size) ? std::abs(size) : 1;
  }
  Forms forms{.pixdim = mm * pixdim,
              .code = header.sform_code > 0 ? header.sform_code : header.qform_code};
  if (header.sform_code > 0) {
    const auto x = std::to_array(header.srow_x);
    const auto y = std::to_array(header.srow_y);
    const auto z = std::to_array(header.srow_z);
    forms.sform = to_mm * affine_of_rows(x.data(), y.data(), z.data());
  }
  if (header.qform_code > 0) {
    const auto single = [](double value) { return static_cast<float>(value); };
    const mat44 turn = nifti_quatern_to_mat44(single(header.quatern_b), single(header.quatern_c),
                                              single(header.quatern_d), 0, 0, 0, 1, 1, 1,
                                              header.pixdim[0] < 0 ? -1 : 1);
    const Vec3 offset{header.qoffset_x, header.qoffset_y, header.qoffset_z};
    forms.qform = to_mm * Affine{affine_of_rows(turn.m[0], turn.m[1], turn.m[2]).linear *
                                     Matrix3::diagonal(pixdim),
                                 offset};
  }
  return forms;
}

void warn_of_conflicts(const std::string& name, const Grid& by_sform, const Forms& forms) {
  // A quaternion of floats is only good to about 1e-3 radians near a half turn.
  constexpr double kToleranceVoxels = 0.1;
  const double tolerance = kToleranceVoxels + 1e-3 * length(Vec3::of(by_sform.extent));
  if (forms.qform && is_usable(*forms.qform)) {
    const Grid by_qform{by_sform.extent, kRasToLps * *forms.qform};
    if (same_grid(by_sform, by_qform, tolerance)) return;
    return warn_once(
        fmt::format("{}: the sform and the qform disagree, with centres {:.1f} mm apart\n"
                    "  using the sform ({}); programs that use the qform see {}",
                    name, length(by_sform.centre_lps() - by_qform.centre_lps()),
                    to_string(by_sform), to_string(by_qform)));
  }
  const Vec3& pixdim = forms.pixdim;
  if (length(by_sform.spacing_mm() - pixdim) <= 0.01 * length(pixdim)) return;
  warn_once(
      fmt::format("{}: the sform disagrees with pixdim, which says {:.4g} x {:.4g} x {:.4g} mm\n"
                  "  using the sform ({})",
                  name, pixdim.x, pixdim.y, pixdim.z, to_string(by_sform)));
}

// The sform, else the qform, else the voxel sizes alone: nibabel's rule.
Grid choose_grid(const std::string& name, Extent extent, const Forms& forms) {
  if (forms.sform && is_usable(*forms.sform)) {
    const Grid grid{extent, kRasToLps * *forms.sform};
    warn_of_conflicts(name, grid, forms);
    return grid;
  }
  if (forms.qform && is_usable(*forms.qform)) {
    if (forms.sform) warn_once(name + ": the sform is flat or not finite; using the qform");
    return {extent, kRasToLps * *forms.qform};
  }
  Grid grid{extent, {Matrix3::diagonal({forms.pixdim.x, -forms.pixdim.y, forms.pixdim.z}), {}}};
  grid.voxel_to_lps.offset = -1 * grid.centre_lps();
  warn_once(
      fmt::format("{} has no usable sform or qform, so its left and right are unknown\n"
                  "  using {}, centred on the origin; programs built on ITK place it otherwise",
                  name, to_string(grid)));
  return grid;
}

template <class Header>
Encoding encoding_of(const Header& header, const fs::path& path, std::endian order) {
  const short datatype = header.datatype;
  if (datatype == DT_RGB24 || datatype == DT_RGBA32) refuse_colour(path);
  const auto* const found = std::ranges::find(kDatatypes, datatype);
  if (found == kDatatypes.end()) {
    throw InputError("{} holds values of type {} ({})\n  save it with integers or floats",
                     path.string(), nifti_datatype_string(datatype), datatype);
  }
  Encoding encoding{static_cast<NumberType>(found - kDatatypes.begin()), order};
  if (std::isnormal(header.scl_slope)) {
    encoding.slope = header.scl_slope;
    encoding.intercept = std::isfinite(header.scl_inter) ? header.scl_inter : 0;
  }
  return encoding;
}

// The file of a .hdr/.img pair that has `wanted` as its extension, compressed or not.
fs::path pair_member(const fs::path& path, const std::string& wanted) {
  const std::string_view given = extension_of(path).value().text;
  if (given.starts_with(wanted)) return path;
  const std::string name = path.filename().string();
  const std::string stem = name.substr(0, name.size() - given.size());
  std::vector<fs::path> found;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(fs::absolute(path).parent_path(), error)) {
    const std::string other = entry.path().filename().string();
    if (!other.starts_with(stem)) continue;
    const std::string ending = to_lower_case(other.substr(stem.size()));
    if (ending == wanted || ending == wanted + ".gz") found.push_back(path.parent_path() / other);
  }
  if (found.empty()) {
    throw InputError("{} is half of a pair, and {}{} is not beside it", path.string(), stem,
                     wanted);
  }
  return std::ranges::min(found);
}

void skip_to(InputFile& file, double offset) {
  if (!(offset <= kMostHeaderBytes)) {
    throw InputError("{} is damaged: its values start at byte {}, and the limit for a header is {}",
                     file.path().string(), offset, kMostHeaderBytes);
  }
  file.read_up_to(static_cast<Index>(std::max(offset, 0.0)) - file.position());
}

// `file` has been read up to the end of the header's first field, which is its size.
std::string rest_of_header(InputFile& file, std::size_t size) {
  std::string bytes(size, '\0');
  file.read(std::span(bytes).subspan(sizeof(int)));
  return bytes;
}

nifti_1_header read_version_1(InputFile& file, std::endian order) {
  nifti_1_header header{};
  std::memcpy(&header, rest_of_header(file, sizeof header).data(), sizeof header);
  if (order != std::endian::native) swap_nifti_header(&header, 1);
  if (NIFTI_VERSION(header) == 0) {
    // Analyze 7.5 has other things in these places.
    header.qform_code = header.sform_code = header.intent_code = 0;
    header.xyzt_units = 0;
  }
  return header;
}

// FSL's codes, from its fslio.h. The three after the first are coefficients.
constexpr short kFnirtField = 2006;
constexpr std::string_view kNiftyRegName = "NREG_TRANS";
/// NIfTI counts the units of the fourth axis in eights, in the order of Timing::Unit.
constexpr int kTimeUnitStep = 8;

/// SPM's y_ and iy_ files have this intent name, or no intent and only the description.
template <class Header>
bool is_spm_deformation(const Header& header) {
  const auto text_of = [](const auto& field) {
    return std::string_view(field, strnlen(field, sizeof field));
  };
  const std::string_view description = text_of(header.descrip);
  return text_of(header.intent_name).ends_with("Mapping") ||
         (header.intent_code == NIFTI_INTENT_NONE &&
          (description.starts_with("Deformation") || description == "Inverse Deformation"));
}

template <class Header>
Channels channels_of(const Header& header, int channels) {
  const int intent = header.intent_code;
  if (intent == kFnirtField) return Channels::fsl_field;
  if (intent > kFnirtField && intent <= kFnirtField + 3) return Channels::coefficients;
  if (header.dim[0] < 5 || header.dim[5] != channels) return Channels::series;
  if (is_spm_deformation(header)) return Channels::spm_positions;
  if (intent == NIFTI_INTENT_SYMMATRIX) return Channels::symmetric_matrices;
  if (intent != NIFTI_INTENT_VECTOR && intent != NIFTI_INTENT_DISPVECT) return Channels::series;
  if (!std::string_view(header.intent_name, sizeof header.intent_name).starts_with(kNiftyRegName))
    return Channels::vectors;
  return header.intent_p1 == 0   ? Channels::niftyreg_positions
         : header.intent_p1 == 1 ? Channels::niftyreg_displacements
                                 : Channels::coefficients;
}

// `file` has been read up to the end of `header`.
template <class Header>
StoredVolume read_after(const Header& header, InputFile& file, std::endian order, bool is_pair,
                        LargeIds* ids) {
  const std::string name = file.path().string();
  const auto dim = std::to_array(header.dim);
  if (dim[0] < 1 || dim[0] > 7) {
    throw InputError("{} is damaged: its header gives it {} dimensions", name, dim[0]);
  }

  StoredVolume stored{volume_of_sizes(name, {dim.begin() + 1, dim.begin() + 1 + dim[0]})};
  Image& volume = stored.volume;
  const int intent = header.intent_code;
  if (intent == NIFTI_INTENT_RGB_VECTOR || intent == NIFTI_INTENT_RGBA_VECTOR) {
    refuse_colour(file.path());
  }
  stored.channels = channels_of(header, volume.channels);
  if (intent == NIFTI_INTENT_DISPVECT) stored.vectors_to_lps = kRasToLps.linear;
  if (stored.channels != Channels::series && volume.channels == 2 && volume.extent().k == 1)
    volume.grid.file_axes = 2;
  if (dim[0] == 4 && std::isfinite(header.pixdim[4] + header.toffset)) {
    const int unit = std::min(XYZT_TO_TIME(header.xyzt_units), NIFTI_UNITS_RADS);
    volume.timing = {header.pixdim[4], header.toffset,
                     static_cast<Timing::Unit>(unit / kTimeUnitStep)};
  }

  Encoding encoding = encoding_of(header, file.path(), order);
  encoding.ids = ids;
  const auto offset = static_cast<double>(header.vox_offset);
  std::optional<InputFile> image_file;
  InputFile& values = is_pair ? image_file.emplace(pair_member(file.path(), ".img")) : file;
  skip_to(values, is_pair
                      ? offset
                      : std::max(offset, static_cast<double>(file.position() + kExtenderBytes)));
  read_planes(values, encoding, volume);
  values.verify();
  const Forms forms = forms_of(header);
  volume.grid.voxel_to_lps = choose_grid(name, volume.extent(), forms).voxel_to_lps;
  note_nifti_header(volume.grid, forms.code, forms.pixdim);
  return stored;
}

void set_geometry(nifti_1_header& header, const Grid& grid) {
  const Affine to_ras = kRasToLps * grid.voxel_to_lps;
  const std::array<float*, 3> rows = {header.srow_x, header.srow_y, header.srow_z};
  mat44 matrix{};
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 4; ++column) {
      const double entry = (column < 3 ? to_ras.linear.columns[column] : to_ras.offset)[row];
      rows[row][column] = matrix.m[row][column] = static_cast<float>(entry);
    }
    header.pixdim[row + 1] = static_cast<float>(grid.spacing_mm()[row]);
  }
  nifti_mat44_to_quatern(matrix, &header.quatern_b, &header.quatern_c, &header.quatern_d,
                         &header.qoffset_x, &header.qoffset_y, &header.qoffset_z, nullptr, nullptr,
                         nullptr, &header.pixdim[0]);
  header.sform_code = static_cast<short>(grid.world);
  if (is_orthogonal(grid)) header.qform_code = header.sform_code;
  header.xyzt_units = NIFTI_UNITS_MM;
}

std::string header_bytes(const Image& volume, const Storage& storage) {
  nifti_1_header header{};
  header.sizeof_hdr = sizeof header;
  std::ranges::fill(header.dim, 1);
  std::ranges::fill(header.pixdim, 1);
  for (int axis = 0; axis < 3; ++axis)
    header.dim[axis + 1] = static_cast<short>(volume.extent()[axis]);
  const bool is_fsl = storage.channels == Channels::fsl_field;
  const bool is_vector = storage.channels != Channels::series && !is_fsl;
  header.dim[0] = static_cast<short>(is_vector             ? 5
                                     : volume.channels > 1 ? 4
                                                           : volume.grid.file_axes);
  header.dim[is_vector ? 5 : 4] = static_cast<short>(volume.channels);
  header.intent_code = is_fsl ? kFnirtField : is_vector ? NIFTI_INTENT_VECTOR : NIFTI_INTENT_NONE;
  if (storage.channels == Channels::symmetric_matrices) {
    header.intent_code = NIFTI_INTENT_SYMMATRIX;
    header.intent_p1 = 3;
  }
  if (storage.channels == Channels::niftyreg_displacements) {
    std::ranges::copy(kNiftyRegName, header.intent_name);
    header.intent_p1 = 1;
  }
  header.datatype = kDatatypes[static_cast<int>(storage.type)];
  header.bitpix = static_cast<short>(8 * size_of(storage.type));
  header.vox_offset = sizeof header + kExtenderBytes;
  header.scl_slope = 1;
  set_geometry(header, volume.grid);
  if (is_fsl && volume.grid.pixdim_ratio != Vec3::all(1)) {
    // Its vectors are in the reference's pixdim, which leaves no qform that agrees with the sform.
    for (int axis = 0; axis < 3; ++axis)
      header.pixdim[axis + 1] *= static_cast<float>(volume.grid.pixdim_ratio[axis]);
    header.qform_code = NIFTI_XFORM_UNKNOWN;
  }
  if (header.dim[0] == 4) {
    header.pixdim[4] = static_cast<float>(volume.timing.step);
    header.toffset = static_cast<float>(volume.timing.start);
    header.xyzt_units =
        static_cast<char>(NIFTI_UNITS_MM + kTimeUnitStep * static_cast<int>(volume.timing.unit));
  }
  if (storage.channels == Channels::vectors) std::ranges::copy(kFieldNote, header.descrip);
  std::ranges::copy(std::string_view("n+1"), header.magic);
  return std::string(reinterpret_cast<const char*>(&header), sizeof header)
      .append(kExtenderBytes, '\0');
}

}  // namespace

std::vector<fs::path> nifti_files(const fs::path& path) {
  if (extension_of(path).value().format != Format::nifti_pair) return {path};
  return {pair_member(path, ".hdr"), pair_member(path, ".img")};
}

StoredVolume read_nifti(const fs::path& path, LargeIds* ids) {
  const bool is_pair = extension_of(path).value().format == Format::nifti_pair;
  InputFile file(is_pair ? pair_member(path, ".hdr") : path);
  std::string size_field = file.read_up_to(sizeof(int));
  size_field.resize(sizeof(int));
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    float size = 0;
    decode(size_field.data(), {NumberType::i32, order}, {&size, 1});
    if (size == sizeof(nifti_1_header)) {
      return read_after(read_version_1(file, order), file, order, is_pair, ids);
    }
    if (size == Nifti2Header::kBytes) {
      const Nifti2Header header(rest_of_header(file, Nifti2Header::kBytes), order);
      return read_after(header, file, order, is_pair, ids);
    }
  }
  throw InputError(
      "{} is not a NIfTI file, whatever its name says\n  copy or export it again, or give it the "
      "extension of its format",
      file.path().string());
}

Blocks nifti_bytes(const Image& volume, const Storage& storage) {
  const Blocks values = encode(volume, storage.type, /*as_planes=*/true);
  return {values.count + 1, [values, header = header_bytes(volume, storage)](Index block) {
            return block == 0 ? header : values.make(block - 1);
          }};
}

}  // namespace voxwarp
