"""The engine, as python/native binds it. Matrices are their first three rows, in LPS."""

from collections.abc import Callable, Sequence
from pathlib import Path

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
    gpu: str | None
    replicas: int | None
    num_workers: int
    replica_timeout: float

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

def register(
    request: PairRequest,
    files: list[str],
    json: str | None,
    assignments: list[str],
    initial_files: list[Path],
    convention: str | None,
    initial: Transform | None,
    /,
) -> Found: ...

class EpochRow:
    epoch: int
    step: int
    split: str
    seconds: float
    metrics: dict[str, float]

class TrainFlags:
    configs: list[str]
    assignments: list[str]
    devices: Devices
    log_dir: Path
    exp_name: str
    max_epochs: int
    seed: int | None
    resume: bool
    ckpt_path: Path
    init_from: Path
    profile: bool

def train(
    flags: TrainFlags, json: str | None, on_epoch: Callable[[list[EpochRow]], None], /
) -> Path: ...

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
