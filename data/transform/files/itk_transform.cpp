// ITK's classes say what the parameters of each of its linear transforms mean.
#include <itkTransform.h>
#include <itkTransformFactoryBase.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "core/error.h"
#include "data/transform/chain.h"
#include "data/transform/files/conventions.h"

namespace voxwarp {
namespace {

namespace fs = std::filesystem;
using Base = itk::TransformBaseTemplate<double>;

bool is_kind(const ItkRecord& record, std::string_view kind) {
  return record.type.starts_with(kind);
}
int axes_of(const ItkRecord& record) { return record.type.ends_with("_2_2") ? 2 : 3; }

std::string type_name(std::string_view kind, int axes) {
  return fmt::format("{0}Transform_double_{1}_{1}", kind, axes);
}

[[noreturn]] void refuse_counts(const ItkRecord& record, const fs::path& path) {
  throw InputError("{} is damaged: {} parameters and {} fixed ones do not make a {}", path.string(),
                   record.parameters.size(), record.fixed_parameters.size(), record.type);
}

/// Null if ITK has no such class.
Base::Pointer create(std::string type) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  itk::TransformFactoryBase::GetFactory();
  if (const std::size_t at = type.find("_float_"); at != std::string::npos)
    type.replace(at, 7, "_double_");
  const itk::LightObject::Pointer made = itk::ObjectFactoryBase::CreateInstance(type.c_str());
  // The factory leaves one reference too many.
  if (made) made->UnRegister();
  return dynamic_cast<Base*>(made.GetPointer());
}

void set_parameters(Base& transform, const ItkRecord& record) {
  const auto array = [](const std::vector<double>& values) {
    Base::ParametersType copy(values.size());
    std::ranges::copy(values, copy.begin());
    return copy;
  };
  if (!record.fixed_parameters.empty())
    transform.SetFixedParameters(array(record.fixed_parameters));
  transform.SetParametersByValue(array(record.parameters));
}

template <int kAxes>
Affine probed(const Base& base) {
  const auto& transform = dynamic_cast<const itk::Transform<double, kAxes, kAxes>&>(base);
  const auto image_of = [&](Vec3 place) {
    itk::Point<double, kAxes> point;
    for (int axis = 0; axis < kAxes; ++axis) point[axis] = place[axis];
    point = transform.TransformPoint(point);
    for (int axis = 0; axis < kAxes; ++axis) place[axis] = point[axis];
    return place;
  };
  Affine map{{}, image_of({})};
  for (Vec3& column : map.linear.columns) column = image_of(column) - map.offset;
  return map;
}

Affine linear_map_of(const ItkRecord& record, const fs::path& path) try {
  const bool has_our_axes = axes_of(record) == 2 || record.type.ends_with("_3_3");
  const Base::Pointer transform = has_our_axes ? create(record.type) : nullptr;
  if (!transform || transform->GetTransformCategory() != Base::TransformCategoryEnum::Linear) {
    throw InputError(
        "{} holds a {}, which is neither linear nor a field\n  make it a field with SimpleITK's "
        "TransformToDisplacementField",
        path.string(), record.type.substr(0, 60));
  }
  // A centre, to which Euler angles may add a flag for their order.
  const std::size_t fixed =
      std::min<std::size_t>(transform->GetFixedParameters().size(), axes_of(record));
  if (record.parameters.size() != transform->GetNumberOfParameters() ||
      record.fixed_parameters.size() < fixed)
    refuse_counts(record, path);
  set_parameters(*transform, record);
  const Affine map = axes_of(record) == 2 ? probed<2>(*transform) : probed<3>(*transform);
  if (!is_usable(map))
    throw InputError("the matrix in {} is singular, so it has no inverse", path.string());
  return map;
} catch (const itk::ExceptionObject&) {
  refuse_counts(record, path);
}

/// The fixed parameters are its size, origin, spacing and the rows of its directions.
Image field_of(const ItkRecord& record, const fs::path& path) {
  const int axes = axes_of(record);
  const std::vector<double>& fixed = record.fixed_parameters;
  if (std::ssize(fixed) != axes * (axes + 3)) refuse_counts(record, path);
  std::vector<Index> sizes(axes);
  for (int axis = 0; axis < axes; ++axis) sizes[axis] = std::lround(fixed[axis]);
  Grid grid = volume_of_sizes(path.string(), sizes).grid;
  if (std::ssize(record.parameters) != axes * grid.extent.voxels()) refuse_counts(record, path);
  for (int axis = 0; axis < axes; ++axis) {
    grid.voxel_to_lps.offset[axis] = fixed[axes + axis];
    for (int row = 0; row < axes; ++row)
      grid.voxel_to_lps.linear.columns[axis][row] =
          fixed[2 * axes + axis] * fixed[(3 + row) * axes + axis];
  }
  Image field = Image::filled(grid, 0, 3);
  for (std::size_t n = 0; n < record.parameters.size(); ++n)
    field.values[n / axes * 3 + n % axes] = static_cast<float>(record.parameters[n]);
  if (!is_usable(grid.voxel_to_lps) || count_not_finite(field) > 0) refuse_counts(record, path);
  return field;
}

}  // namespace

StoredTransform from_itk(const std::vector<ItkRecord>& records, const fs::path& path) {
  const bool is_composite = !records.empty() && is_kind(records[0], "CompositeTransform");
  if (!is_composite && records.size() != 1) {
    throw InputError(
        "{} holds {} transforms, and does not say how they combine\n  save each in a file",
        path.string(), records.size());
  }
  StoredTransform stored{.axes = axes_of(records[0])};
  std::vector<Chain::Step> steps;
  // A point meets the last of a composite's transforms first.
  for (std::size_t n = records.size(); n-- > (is_composite ? 1 : 0);) {
    if (is_kind(records[n], "IdentityTransform")) continue;
    if (!is_kind(records[n], "DisplacementFieldTransform")) {
      // As one map, so that a long list costs a point no more than a short one.
      const Affine map = linear_map_of(records[n], path);
      Affine* latest = steps.empty() ? nullptr : std::get_if<Affine>(&steps.back());
      latest != nullptr ? void(*latest = map * *latest) : void(steps.emplace_back(map));
      continue;
    }
    Image field = field_of(records[n], path);
    if (n + 1 == records.size()) stored.grid = field.grid;
    steps.emplace_back(std::make_shared<const Field>(Field{std::move(field)}));
  }
  stored.transform = Chain::holding(std::move(steps));
  return stored;
}

ItkRecord to_itk(const Affine& map, int axes) {
  ItkRecord record{type_name("Affine", axes), {}, std::vector<double>(axes)};
  for (int n = 0; n < axes * axes; ++n)
    record.parameters.push_back(map.linear.columns[n % axes][n / axes]);
  for (int axis = 0; axis < axes; ++axis) record.parameters.push_back(map.offset[axis]);
  return record;
}

ItkRecord to_itk(const Image& lps_mm) {
  const Grid& grid = lps_mm.grid;
  const int axes = grid.file_axes;
  ItkRecord record{type_name("DisplacementField", axes)};
  for (const Vec3& three : {Vec3::of(grid.extent), grid.voxel_to_lps.offset, grid.spacing_mm()}) {
    for (int axis = 0; axis < axes; ++axis) record.fixed_parameters.push_back(three[axis]);
  }
  for (int n = 0; n < axes * axes; ++n) {
    record.fixed_parameters.push_back(grid.voxel_to_lps.linear.columns[n % axes][n / axes] /
                                      grid.spacing_mm()[n % axes]);
  }
  for (Index n = 0; n < axes * grid.extent.voxels(); ++n)
    record.parameters.push_back(lps_mm.values[n / axes * 3 + n % axes]);
  return record;
}

}  // namespace voxwarp
