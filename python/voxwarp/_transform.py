import os
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxwarp import _core, _image
from voxwarp._arguments import (
    PathLike,
    Paths,
    as_matrix,
    as_number,
    as_numbers,
    as_path,
    as_paths,
    as_points,
    is_path,
)
from voxwarp._errors import InputError
from voxwarp._image import Image, ImageLike

Convention: TypeAlias = Literal["itk", "fsl", "fsl-abs", "fsl-rel", "lta", "niftyreg"]
Interpolation: TypeAlias = Literal["linear", "nearest", "cubic", "label"]
Kind = TypeVar("Kind")


@dataclass(frozen=True)
class Chain:
    """The engine's transform, and the grids that it leads between as far as they are known."""

    native: _core.Transform
    fixed: _core.Grid | None = None
    moving: _core.Grid | None = None
    axes: int = 3
    #: Of a result. The commands warp through this field even where `native` is a matrix.
    saved: _core.Transform | None = None


class Transform:
    """Takes points of the fixed scan to those of the moving scan, in LPS millimetres.

    So it draws the moving scan onto the fixed grid. It never changes.
    """

    __module__ = "voxwarp"

    def __init__(self, chain: Chain) -> None:
        """Transforms come from a result, `load`, `from_matrix` or `from_field`."""
        if not isinstance(chain, Chain):
            raise InputError(
                f"a Transform cannot be made from a {type(chain).__name__} directly\n"
                "  use Transform.from_matrix, Transform.from_field or Transform.load"
            )
        self._chain = chain

    @staticmethod
    def load(
        path: Paths,
        *,
        convention: Convention | None = None,
        reference: ImageLike = None,
        moving: ImageLike = None,
    ) -> "Transform":
        """Reads a matrix or a field, or a chain of them in the order that a point passes.

        Args:
            convention: The tool that wrote a bare matrix or a plain 4D field: the flag --from.
            reference: The fixed scan. A field brings its own grid.
            moving: The moving scan. FSL's files need both.
        """
        grids = optional_grid(reference, "reference"), optional_grid(moving, "moving")
        native, grid, axes = _core.Transform.load(as_paths(path, "path"), convention, *grids)
        return Transform(Chain(native, grids[0] or grid, grids[1], axes))

    @staticmethod
    def from_matrix(matrix: ArrayLike) -> "Transform":
        """From a 4×4 matrix that takes fixed points to moving points, in LPS millimetres."""
        return Transform(Chain(_core.Transform.linear(as_matrix(matrix, "matrix")[:3].tolist())))

    @staticmethod
    def from_field(array: ArrayLike, affine: ArrayLike) -> "Transform":
        """From a displacement field, which is zero beyond its grid as in ITK.

        Args:
            array: [I, J, K, 3]: what is added to each fixed voxel's position, in LPS millimetres.
            affine: Of its grid, as `Image` and nibabel have it: from voxels to RAS millimetres.
        """
        vectors = as_numbers(array, "array")
        if vectors.ndim != 4 or vectors.shape[3] != 3:
            raise InputError(
                f"array has the shape {vectors.shape}, where [I, J, K, 3] is expected\n"
                "  for a network's field in voxels, use PairDataset.transform"
            )
        volume = _image.to_volume(Image(vectors, affine), "array")
        grid = volume.grid
        return Transform(Chain(_core.Transform.displacement(volume), grid))

    @property
    def matrix(self) -> NDArray[np.float64] | None:
        """That matrix, or None if the transform holds a field."""
        rows = self._chain.native.matrix()
        return None if rows is None else np.vstack([rows, [0, 0, 0, 1]])

    @overload
    def apply(
        self,
        image: str | os.PathLike[str],
        interpolation: Interpolation | None = ...,
        *,
        reference: ImageLike = ...,
        fill: float | None = ...,
    ) -> Image: ...
    @overload
    def apply(
        self,
        image: Kind,
        interpolation: Interpolation | None = ...,
        *,
        reference: ImageLike = ...,
        fill: float | None = ...,
    ) -> Kind: ...
    def apply(
        self,
        image: ImageLike,
        interpolation: Interpolation | None = None,
        *,
        reference: ImageLike = None,
        fill: float | None = None,
    ) -> Any:
        """Warps a moving image as `voxwarp warp` does, into the same kind. A path gives an `Image`.

        Args:
            interpolation: "nearest" and "label" keep ids and their type. The others give float32.
                By default "nearest" for what looks like a label map, and otherwise "linear".
            reference: A scan with the result's grid, in place of the fixed one.
            fill: The value beyond the image's edge. By default -1000 for a CT, and otherwise 0.
        """
        name = None if interpolation is None else str(interpolation).lower()
        may_be_ids = name not in ("linear", "cubic")
        native, grid = self._on_grid(reference)
        if is_path(image):
            volume, dtype = _core.Volume.read(as_path(image, "image"), may_be_ids), None
        else:
            view = _image.view_of(image, "image")
            volume, dtype = _image.to_volume(view, "image", keeps_ids=may_be_ids), view.array.dtype
        value = None if fill is None else as_number(fill, "fill")
        warped, has_kept_values = native.warp(volume, grid, name, value)
        array = _image.values_of(warped)
        if has_kept_values:
            array = _image.as_ids(array) if dtype is None else _image.narrowed(array, dtype)
        return _image.to_kind_of(image, array, warped.grid)

    def apply_points(self, xyz: ArrayLike) -> NDArray[np.float64]:
        """Where N×3 fixed points lie in the moving scan. Between 2D scans they may be N×2."""
        points = as_points(xyz, "xyz", self._chain.axes)
        self._chain.native.move_points(points)
        return points[:, : np.shape(xyz)[1]]

    def inverse(self) -> "Transform":
        """The way back. It lies on the moving grid, or if that is unknown on a field's own."""
        own = self._chain
        grid = own.moving or (own.fixed if self.matrix is None else None)
        return Transform(Chain(own.native.inverse(), grid, own.fixed, own.axes))

    def then(self, other: "Transform") -> "Transform":
        """A point goes through this, and then through `other`."""
        if not isinstance(other, Transform):
            raise InputError(f"other is a {type(other).__name__}, where a Transform is expected")
        first, second = self._chain, other._chain
        axes = max(first.axes, second.axes)
        return Transform(Chain(first.native.then(second.native), first.fixed, second.moving, axes))

    def jacobian(self, *, reference: ImageLike = None) -> Image:
        """The determinant at each fixed voxel: its volume in the moving scan over its own."""
        native, grid = self._on_grid(reference)
        volume = native.jacobian(grid)
        return Image(_image.values_of(volume), _image.RAS_TO_LPS @ _image.to_lps(volume.grid))

    def save(
        self, path: PathLike, *, convention: Convention | None = None, reference: ImageLike = None
    ) -> None:
        """Writes a matrix (.tfm, .txt, .mat, .h5, .lta) or a field (.nii.gz, .nrrd, .mha).

        Args:
            convention: By default ITK's, which ANTs reads too.
            reference: A scan with the field's grid, in place of the fixed one.
        """
        own = self._chain
        grid = optional_grid(reference, "reference") or own.fixed
        own.native.save(as_path(path, "path"), convention, grid, own.moving, own.axes)

    def to_sitk(self, *, reference: ImageLike = None) -> Any:
        """A SimpleITK AffineTransform, or a DisplacementFieldTransform on the fixed grid."""
        import SimpleITK

        if (matrix := self.matrix) is not None:
            axes = self._chain.axes
            linear, offset = matrix[:axes, :axes].ravel(), matrix[:axes, 3]
            return SimpleITK.AffineTransform(linear.tolist(), offset.tolist())
        native, grid = self._on_grid(reference)
        field = native.field(grid)
        vectors = field.array[..., : len(_image.itk_geometry(field.grid).spacing)]
        image = _image.to_sitk(vectors.astype(np.float64), field.grid)
        return SimpleITK.DisplacementFieldTransform(image)

    def _on_grid(self, reference: ImageLike) -> tuple[_core.Transform, _core.Grid]:
        own = self._chain
        if reference is not None:
            return own.native, _image.grid_of(reference, "reference")
        if own.fixed is None:
            raise InputError(
                "a matrix does not say which grid the result is on\n"
                "  give the fixed scan as reference="
            )
        return own.saved or own.native, own.fixed

    def __repr__(self) -> str:
        grid = self._chain.fixed
        onto = f", onto {'×'.join(map(str, grid.shape))} voxels" if grid else ""
        return f"<voxwarp.Transform: {'a field' if self.matrix is None else 'a matrix'}{onto}>"


def optional_grid(image: ImageLike, name: str) -> _core.Grid | None:
    return None if image is None else _image.grid_of(image, name)
