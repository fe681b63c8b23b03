"""The engine, as python/native binds it. Matrices are their first three rows, in LPS."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

version: str

def locate(package: Path, libraries: Sequence[Path], /) -> None: ...

class Grid:
    shape: list[int]
    to_lps: list[list[float]]
    axes: int
    sform_code: int
    def with_nifti_header(self, code: int, pixdim_mm: Sequence[float], /) -> Grid: ...
    @staticmethod
    def make(name: str, shape: Sequence[int], to_lps: list[list[float]], axes: int, /) -> Grid: ...

class Volume:
    grid: Grid
    array: NDArray[np.float32]
    large_ids: list[int]
    @staticmethod
    def empty(name: str, grid: Grid, channels: int, /) -> Volume: ...
    @staticmethod
    def in_file(path: Path, /) -> Volume: ...
    @staticmethod
    def read(path: Path, keeps_ids: bool, /) -> Volume: ...
    def write(self, path: Path, is_label: bool, /) -> None: ...

class Transform:
    @staticmethod
    def linear(rows: list[list[float]], /) -> Transform: ...
    @staticmethod
    def displacement(lps_mm: Volume, /) -> Transform: ...
    @staticmethod
    def load(
        paths: list[Path], convention: str | None, fixed: Grid | None, moving: Grid | None, /
    ) -> tuple[Transform, Grid | None, int]: ...
    def save(
        self,
        path: Path,
        convention: str | None,
        fixed: Grid | None,
        moving: Grid | None,
        axes: int,
        /,
    ) -> None: ...
    def then(self, other: Transform, /) -> Transform: ...
    def inverse(self) -> Transform: ...
    def matrix(self) -> list[list[float]] | None: ...
    def warp(
        self, volume: Volume, grid: Grid, interpolation: str | None, fill: float | None, /
    ) -> tuple[Volume, bool]: ...
    def move_points(self, xyz: NDArray[np.float64], /) -> None: ...
    def field(self, grid: Grid, /) -> Volume: ...
    def jacobian(self, grid: Grid, /) -> Volume: ...

class Devices:
    replicas: int | None
    threads: int
    timeout_seconds: float
    def choose_gpus(self, numbers: str, /) -> None: ...

class Recipe:
    @staticmethod
    def load(files: list[str], /) -> Recipe: ...
    @staticmethod
    def parse(yaml: str, /) -> Recipe: ...
    def changed(self, assignment: str, /) -> Recipe: ...

class GivenTransform:
    @staticmethod
    def of(
        files: list[Path], convention: str | None, in_memory: Transform | None, /
    ) -> GivenTransform: ...

class Scan:
    def __init__(
        self,
        channels: list[Volume],
        label: Volume | None,
        mask: Volume | None,
        points_file: Path | None,
        points: list[list[float]],
        /,
    ) -> None: ...

class PairRequest:
    def __init__(
        self,
        fixed: Scan,
        moving: Scan,
        points_space: str,
        out: Path | None,
        save: str,
        inverse: bool,
        overwrite: bool,
        fill: float | None,
        devices: Devices,
        /,
    ) -> None: ...

class Found:
    fixed: Grid
    moving: Grid
    saved: Transform
    matrix: Transform | None
    linear: Transform | None
    png: bytes
    table: list[list[str]]
    doubts: list[str]

class Network:
    @staticmethod
    def load(path: Path, assignments: list[str], /) -> Network: ...
    def predict(
        self, request: PairRequest, steps: int | None, spacing_mm: float | None, /
    ) -> Found: ...

def register(request: PairRequest, config: Recipe, initial: GivenTransform, /) -> Found: ...
def score(request: PairRequest, transform: GivenTransform, /) -> Found: ...

class EpochRow:
    epoch: int
    step: int
    split: str
    seconds: float
    metrics: dict[str, float]

class RunOptions:
    fold: str | None
    devices: Devices
    max_epochs: int | None
    seed: int | None
    resume: bool
    ckpt_path: Path
    init_from: Path
    profile: bool

def train(
    recipe: Recipe,
    options: RunOptions,
    log_dir: Path,
    exp_name: str,
    on_epoch: Callable[[list[EpochRow]], None],
    /,
) -> Path: ...

class PairItem: ...

#: The image, label, mask and what the network sees; and the points.
Placed: TypeAlias = tuple[list[Volume | None], list[list[float]]]
#: The channels, label, mask and points.
Files: TypeAlias = tuple[list[Path], Path | None, Path | None, Path | None]

class Samples:
    """Of two scans, the moving one comes first."""

    label_ids: list[int]
    points_space: str
    has_labels: bool
    has_masks: bool
    most_points: int
    changes_appearance: bool
    @staticmethod
    def open(recipe: Recipe, split: str, /) -> Samples: ...
    def items(self, epoch: int, /) -> list[PairItem]: ...
    def load(self, item: PairItem, /) -> tuple[Placed, Placed]: ...
    def pair_id(self, item: PairItem, /) -> str: ...
    def files(self, item: PairItem, /) -> tuple[Files, Files]: ...
    def transform(self, item: PairItem, voxels: Volume, /) -> tuple[Transform, Grid, Grid]: ...

class Place:
    def __init__(self, card: int | None, stream: int, threads: int, /) -> None: ...

class Array:
    @staticmethod
    def at(address: int, sizes: Sequence[int], strides: Sequence[int], /) -> Array: ...

class Operator:
    @staticmethod
    def warp(has_zeros_outside: bool, /) -> Operator: ...
    @staticmethod
    def integrate(squarings: int, /) -> Operator: ...
    @staticmethod
    def compose() -> Operator: ...
    @staticmethod
    def dice(classes: int, squared: bool, /) -> Operator: ...
    @staticmethod
    def image_loss(json: str, /) -> Operator: ...
    @staticmethod
    def regulariser(json: str, /) -> Operator: ...
    def evaluate(self, place: Place, arguments: list[Array], result: Array, /) -> None: ...
    def differentiate(
        self,
        place: Place,
        arguments: list[Array],
        argument: int,
        result_gradient: Array,
        gradient: Array,
        /,
    ) -> None: ...

def empty_cache() -> None: ...
