"""Keywords, in the form of the flags that they stand for."""

import json
import os
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxwarp import _core
from voxwarp._errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Sequence[PathLike]
Config: TypeAlias = Paths | Mapping[str, Any]
Assignments: TypeAlias = str | Sequence[str] | Mapping[str, Any]
Words: TypeAlias = str | Sequence[str]
Gpus: TypeAlias = str | int | Sequence[int] | None


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def as_path(value: object, name: str) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} is a {type(value).__name__}, where a path is expected")
    if not os.fspath(value) or "\0" in os.fsdecode(value):
        raise InputError(f"{name} is not a path: {value!r}")
    return Path(os.path.expanduser(value))  # noqa: PTH111 (Path's raises on an unknown user)


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def as_paths(value: Paths, name: str) -> list[Path]:
    if not as_list(value):
        raise InputError(f"{name} names no file")
    return [as_path(one, name) for one in as_list(value)]


def as_whole(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or abs(int(value)) >= 2**31:
        raise InputError(f"{name} is {value!r}, where a whole number is expected")
    return int(value)


def as_number(value: Any, name: str) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise InputError(f"{name} is {value!r}, where a number is expected") from None


def as_words(value: Words) -> list[str]:
    """From a list, or from text with commas as a flag has it."""
    words = (word.strip().lower() for one in as_list(value) for word in str(one).split(","))
    return [word for word in words if word]


def as_numbers(value: ArrayLike, name: str) -> NDArray[np.float64]:
    """A copy, whose values are finite."""
    try:
        numbers = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from None
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} has values that are NaN or infinite")
    return numbers


def as_points(value: ArrayLike, name: str, axes: int = 3) -> NDArray[np.float64]:
    """N×3. With two `axes`, N×2 will do, and gets z = 0."""
    points = as_numbers(value, name)
    if points.ndim != 2 or points.shape[1] not in (3, axes):
        raise InputError(f"{name} has the shape {points.shape}, where N×{axes} is expected")
    return np.pad(points, ((0, 0), (0, 3 - points.shape[1])))


def as_matrix(value: ArrayLike, name: str) -> NDArray[np.float64]:
    matrix = as_numbers(value, name)
    if matrix.shape != (4, 4) or not np.allclose(matrix[3], [0, 0, 0, 1]):
        raise InputError(f"{name} must be 4×4, with a last row of 0, 0, 0, 1")
    if np.linalg.matrix_rank(matrix[:3, :3]) < 3:
        raise InputError(f"{name} has no inverse")
    return matrix


def as_json(value: object) -> str:
    def plain(other: object) -> object:
        if isinstance(other, os.PathLike):
            return str(as_path(other, "a path in the config"))
        if isinstance(other, np.ndarray | np.generic):
            return other.tolist()
        if isinstance(other, Mapping):
            return dict(other)
        raise InputError(f"a config cannot hold {other!r}")

    return json.dumps(value, default=plain, ensure_ascii=False)


def as_recipe(config: Config | None, assignments: Sequence[str]) -> _core.Recipe:
    if isinstance(config, Mapping):
        recipe = _core.Recipe.parse(as_json(config))
    else:
        paths = [] if config is None else as_paths(config, "config")
        recipe = _core.Recipe.load([str(path) for path in paths])
    for assignment in assignments:
        recipe = recipe.changed(assignment)
    return recipe


def as_assignments(value: Assignments) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}={as_json(one)}" for key, one in value.items()]
    return [str(one) for one in as_list(value)]


def devices(gpu: Gpus, num_workers: int) -> _core.Devices:
    chosen = _core.Devices()
    if gpu is not None:
        chosen.choose_gpus(",".join(map(str, as_list(gpu))))
    chosen.threads = as_whole(num_workers, "num_workers")
    return chosen
