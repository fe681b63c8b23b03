"""voxwarp's own kind of image, and the way between any kind and the engine's volumes."""

import sys
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from voxwarp import _core
from voxwarp._arguments import PathLike, as_matrix, as_path, is_path
from voxwarp._errors import InputError

#: A path, a `voxwarp.Image`, or an image of SimpleITK, nibabel or ANTsPy.
ImageLike: TypeAlias = Any

# It is its own inverse.
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
LARGEST_FLOAT_ID = 2**24


class Image:
    """Voxels and where they lie, with nibabel's conventions.

    Attributes:
        array: Indexed [i, j], [i, j, k] or [i, j, k, channel]. It is not copied.
        affine: 4×4, from voxel indices to RAS millimetres.
    """

    __module__ = "voxwarp"

    def __init__(self, array: ArrayLike, affine: ArrayLike) -> None:
        self.array: NDArray[Any] = np.asarray(array)
        self.affine: NDArray[np.float64] = as_matrix(affine, "an image's affine")
        if self.array.dtype.kind not in "biuf":
            raise InputError(f"an image's values must be real numbers, not {self.array.dtype}")
        if not 2 <= self.array.ndim <= 4 or self.array.size == 0:
            raise InputError(
                f"an image's array has the shape {self.array.shape}\n"
                "  expected 2 or 3 axes and perhaps a fourth for channels, none of them empty"
            )

    @classmethod
    def load(cls, path: PathLike, *, label: bool = False) -> Self:
        """Reads any file or DICOM folder that the commands read.

        The values are float32. With `label`, whole numbers become exact integers.
        """
        volume = _core.Volume.read(as_path(path, "path"), label)
        array = values_of(volume)
        return cls(as_ids(array) if label else array, RAS_TO_LPS @ to_lps(volume.grid))

    def save(self, path: PathLike) -> None:
        """Writes .nii, .nii.gz, .nrrd or .mha. Integers stay integers, and the rest is float32."""
        is_label = self.array.dtype.kind != "f"
        to_volume(self, "the image", keeps_ids=is_label).write(as_path(path, "path"), is_label)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the array."""
        return self.array.shape

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        array = np.asarray(self.array, dtype)
        return array.copy() if copy else array

    def __repr__(self) -> str:
        mm = "×".join(f"{one:.3g}" for one in np.linalg.norm(self.affine[:3, :3], axis=0))
        return f"<voxwarp.Image of {'×'.join(map(str, self.shape))} {self.array.dtype}, {mm} mm>"


def is_of(image: object, module: str, name: str) -> bool:
    """A library that has not been imported cannot have made the image."""
    return isinstance(image, getattr(sys.modules.get(module), name, ()))


def is_sitk(image: object) -> bool:
    return is_of(image, "SimpleITK", "Image")


def is_ants(image: object) -> bool:
    return is_of(image, "ants.core.ants_image", "ANTsImage")


def is_nibabel(image: object) -> bool:
    return is_of(image, "nibabel.spatialimages", "SpatialImage")


def from_itk(array: NDArray[Any], spacing: Any, origin: Any, direction: Any, name: str) -> Image:
    axes = len(spacing)
    if axes > 3:
        raise InputError(f"{name} has {axes} dimensions\n  take one 3D volume of it")
    lps = np.eye(4)
    lps[:axes, :axes] = np.reshape(direction, (axes, axes)) * spacing
    lps[:axes, 3] = origin
    has_2d_channels = axes == 2 and array.ndim == 3
    return Image(array[:, :, None] if has_2d_channels else array, RAS_TO_LPS @ lps)


def from_nibabel(image: Any, name: str) -> Image:
    if image.affine is None:
        raise InputError(f"{name} has no affine")
    array = np.asanyarray(image.dataobj)
    array = array.squeeze(tuple(n for n in range(3, array.ndim) if array.shape[n] == 1))
    unit = image.header.get_xyzt_units()[0] if hasattr(image.header, "get_xyzt_units") else "mm"
    return Image(array, np.diag([MM_PER_UNIT.get(unit, 1.0)] * 3 + [1]) @ image.affine)


def view_of(image: ImageLike, name: str) -> Image:
    """It shares the voxels, so `image` must outlive it."""
    if isinstance(image, Image):
        return Image(image.array, image.affine)
    if is_nibabel(image):
        return from_nibabel(image, name)
    if is_sitk(image):
        axes = image.GetDimension()
        array = sys.modules["SimpleITK"].GetArrayViewFromImage(image)
        array = np.moveaxis(array, range(axes), range(axes)[::-1])
        return from_itk(array, image.GetSpacing(), image.GetOrigin(), image.GetDirection(), name)
    if is_ants(image):
        return from_itk(image.numpy(), image.spacing, image.origin, image.direction, name)
    raise InputError(
        f"{name} is a {type(image).__name__}, which does not say where its voxels lie\n"
        "  give a path, a SimpleITK, nibabel or ANTsPy image, or voxwarp.Image(array, affine)"
    )


def make_grid(image: Image, name: str, original: ImageLike) -> _core.Grid:
    rows = (RAS_TO_LPS @ image.affine)[:3].tolist()
    grid = _core.Grid.make(name, (*image.shape, 1)[:3], rows, min(image.array.ndim, 3))
    if not is_nibabel(original) or not hasattr(original, "get_sform"):
        return grid
    header = original.header
    pixdim_mm = header["pixdim"][1:4] * MM_PER_UNIT.get(header.get_xyzt_units()[0], 1.0)
    code = int(header["sform_code"]) or int(header["qform_code"])
    return grid.with_nifti_header(code, abs(pixdim_mm).tolist())


def grid_of(image: ImageLike, name: str) -> _core.Grid:
    if is_path(image):
        return _core.Volume.read(as_path(image, name), False).grid
    return make_grid(view_of(image, name), name, image)


def to_lps(grid: _core.Grid) -> NDArray[np.float64]:
    return np.vstack([grid.to_lps, [0, 0, 0, 1]])


def to_volume(image: ImageLike, name: str, *, keeps_ids: bool = False) -> _core.Volume:
    """The one copy that an image needs, into float32 in the engine's order."""
    own = view_of(image, name)
    array = own.array.reshape((*own.shape, 1, 1)[:4])
    volume = _core.Volume.empty(name, make_grid(own, name, image), array.shape[3])
    if keeps_ids and LARGEST_FLOAT_ID < max(-float(array.min()), float(array.max())) < 2**63:
        ids = np.setdiff1d(array, np.zeros(1, array.dtype))
        if np.array_equal(ids, ids.round()):
            volume.large_ids = [int(one) for one in ids]
            array = np.where(array == 0, 0, np.searchsorted(ids, array) + 1)
    with np.errstate(over="ignore"):
        volume.array[...] = array
    if count := array.size - np.count_nonzero(np.isfinite(volume.array)):
        raise InputError(f"{name} has {count} values that are NaN or infinite in float32")
    return volume


def values_of(volume: _core.Volume) -> NDArray[Any]:
    """Without the axes that it has no use for. Only large ids are copied."""
    array: NDArray[Any] = volume.array
    if volume.large_ids:
        array = np.array([0, *volume.large_ids])[array.astype(np.intp)]
    if array.shape[3] > 1:
        return array
    return array[:, :, 0, 0] if volume.grid.axes == 2 else array[..., 0]


def as_ids(array: NDArray[Any]) -> NDArray[Any]:
    """As integers, if that loses nothing."""
    return array if array.dtype.kind != "f" else narrowed(array, np.dtype(np.int32))


def narrowed(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    with np.errstate(invalid="ignore"):
        other = array.astype(dtype.newbyteorder("="))
    return other if np.array_equal(other, array) else array


class ItkGeometry(NamedTuple):
    spacing: list[float]
    origin: list[float]
    direction: NDArray[np.float64]


def itk_geometry(grid: _core.Grid) -> ItkGeometry:
    """In two dimensions for a slice that has no more to say."""
    lps = to_lps(grid)
    axes = 2 if grid.axes == 2 and np.allclose(lps[2, :2], 0) else 3
    spacing = np.linalg.norm(lps[:axes, :axes], axis=0)
    return ItkGeometry(spacing.tolist(), lps[:axes, 3].tolist(), lps[:axes, :axes] / spacing)


def itk_layout(array: NDArray[Any], geometry: ItkGeometry) -> tuple[NDArray[Any], bool]:
    """The array with as many axes as the geometry and its channels, and whether it has any."""
    has_channels = array.ndim == 4
    shape = (*array.shape, 1)[: len(geometry.spacing)] + array.shape[3:]
    return array.reshape(shape), has_channels


def to_sitk(array: NDArray[Any], grid: _core.Grid) -> Any:
    import SimpleITK

    geometry = itk_geometry(grid)
    array, has_channels = itk_layout(array, geometry)
    axes = range(len(geometry.spacing))
    image = SimpleITK.GetImageFromArray(np.moveaxis(array, axes, axes[::-1]), has_channels)
    image.SetSpacing(geometry.spacing)
    image.SetOrigin(geometry.origin)
    image.SetDirection(geometry.direction.ravel().tolist())
    return image


def to_ants(array: NDArray[Any], grid: _core.Grid) -> Any:
    geometry = itk_geometry(grid)
    array, has_channels = itk_layout(array, geometry)
    return sys.modules["ants"].from_numpy(array, has_components=has_channels, **geometry._asdict())


def to_nibabel(array: NDArray[Any], grid: _core.Grid, like: Any) -> Any:
    affine = RAS_TO_LPS @ to_lps(grid)
    if like.makeable and not hasattr(like, "set_sform"):
        return type(like)(array, affine)
    # nibabel only reads AFNI's and Philips' formats.
    kind = type(like) if like.makeable else sys.modules["nibabel"].Nifti1Image
    image = kind(array, affine, dtype=array.dtype)
    image.set_sform(affine, grid.sform_code)
    image.set_qform(affine, grid.sform_code)
    image.header.set_xyzt_units("mm", like.header.get_xyzt_units()[1] if like.makeable else None)
    if array.ndim == 4 == like.ndim:
        image.header.set_zooms(image.header.get_zooms()[:3] + like.header.get_zooms()[3:])
    return image


def to_kind_of(like: ImageLike, array: NDArray[Any], grid: _core.Grid) -> Any:
    if is_sitk(like):
        return to_sitk(array, grid)
    if is_ants(like):
        return to_ants(array, grid)
    if is_nibabel(like):
        return to_nibabel(array, grid, like)
    return Image(array, RAS_TO_LPS @ to_lps(grid))
