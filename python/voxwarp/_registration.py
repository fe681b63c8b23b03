from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

from numpy.typing import ArrayLike

from voxwarp import _core
from voxwarp._arguments import (
    Assignments,
    Config,
    Gpus,
    PathLike,
    Paths,
    Words,
    as_assignments,
    as_list,
    as_number,
    as_path,
    as_paths,
    as_points,
    as_recipe,
    as_whole,
    as_words,
    devices,
    is_path,
)
from voxwarp._errors import InputError
from voxwarp._image import ImageLike, to_volume
from voxwarp._transform import Chain, Convention, Transform

Row: TypeAlias = dict[str, Any]


class PairOptions(TypedDict, total=False):
    """What `register`, `score` and `Model.predict` share. Each is the flag of that name."""

    fixed_label: ImageLike
    moving_label: ImageLike
    fixed_mask: ImageLike
    moving_mask: ImageLike
    #: A file, or N×3 numbers.
    fixed_points: PathLike | ArrayLike | None
    moving_points: PathLike | ArrayLike | None
    points_space: Literal["lps", "ras", "voxel0", "voxel1"]
    #: A folder for the command's files and report. Without it, nothing is written.
    out: PathLike | None
    save: Words
    inverse: bool
    overwrite: bool
    fill: float | None
    gpu: Gpus
    num_workers: int


@dataclass(frozen=True, repr=False)
class Result:
    """A registered pair. Jupyter shows it as a picture.

    Attributes:
        transform: From fixed points to moving points.
        linear: What the linear stages gave, if there were any.
        metrics: The rows of metrics.csv: one for each label, or one in all. What could not be
            measured is None.
        doubts: Each reason not to trust the result.
    """

    __module__ = "voxwarp"

    transform: Transform
    linear: Transform | None
    metrics: list[Row]
    doubts: list[str]
    _png: bytes = field(default=b"")

    @property
    def verdict(self) -> str:
        """Either "ok", or "doubtful: " or "failed: " and the doubts."""
        return str(self.metrics[0]["verdict"])

    def mean(self, metric: str) -> float | None:
        """Over the rows that have that column, such as "dice"."""
        if metric not in self.metrics[0] or metric in ("pair", "label", "verdict"):
            names = [name for name in self.metrics[0] if name not in ("pair", "label", "verdict")]
            raise InputError(f"there is no metric {metric}\n  they are {', '.join(names)}")
        values = [row[metric] for row in self.metrics if row[metric] is not None]
        return fmean(values) if values else None

    def _repr_png_(self) -> bytes:
        return self._png

    def __repr__(self) -> str:
        means = {name: self.mean(name) for name in ("dice", "tre_mm", "folded_strict_percent")}
        figures = [f"{name} {value:.3f}" for name, value in means.items() if value is not None]
        return f"<voxwarp.Result: {', '.join([*figures, self.verdict])}>"


def register(
    fixed: ImageLike,
    moving: ImageLike,
    *,
    stages: Words | None = None,
    loss: str | None = None,
    smoothness: float | None = None,
    sliding: bool = False,
    guide: Words = (),
    initial: Transform | Paths | None = None,
    convention: Convention | None = None,
    config: Config | None = None,
    set: Assignments = (),
    **options: Unpack[PairOptions],
) -> Result:
    """Registers a pair by optimisation, to the same bits as `voxwarp register`.

    Args:
        fixed, moving: Each a path, an `Image`, or a SimpleITK, nibabel or ANTsPy image. A list
            holds the channels of one scan.
        stages: Some of "rigid", "similarity", "affine" and "deformable", in that order.
        loss: Such as "lncc", "mind" or "gmi". By default the pair's evidence chooses.
        smoothness: Multiplies the stiffness that was chosen.
        sliding: Lets organs slide along each other.
        guide: "labels" or "points", to let those of the pair steer the result.
        initial: Where to start from.
        convention: The tool that wrote a bare matrix or a plain 4D field: the flag --from.
        config: YAML files or a dict, with a section "register".
        set: Changes to that, such as {"register.spacing": 2}.
        options: Labels, masks, points, devices and files; see `PairOptions`.
    """
    assignments = as_assignments(set)
    chosen = {
        "register.stages": None if stages is None else as_words(stages),
        "register.loss.image.name": loss,
        "register.smoothness": smoothness,
        "register.sliding": True if sliding else None,
        "register.guide": as_words(guide) or None,
    }
    assignments += as_assignments({key: one for key, one in chosen.items() if one is not None})
    recipe = as_recipe(config, assignments)
    start = given_transform(initial, convention, "initial")
    return run_pair(lambda pair: _core.register(pair, recipe, start), fixed, moving, options)


def score(
    transform: Transform | Paths,
    fixed: ImageLike,
    moving: ImageLike,
    *,
    convention: Convention | None = None,
    **options: Unpack[PairOptions],
) -> Result:
    """Measures any transform as `register` measures its own, like `voxwarp score`.

    Args:
        transform: From fixed points to moving points. A list of files is a chain.
        fixed, moving: As in `register`.
        convention: The tool that wrote a bare matrix or a plain 4D field: the flag --from.
        options: Labels, masks, points, devices and files; see `PairOptions`.
    """
    if transform is None:
        raise InputError("transform is None, where a Transform or a path is expected")
    given = given_transform(transform, convention, "transform")
    return run_pair(lambda pair: _core.score(pair, given), fixed, moving, options)


def given_transform(
    value: Transform | Paths | None, convention: Convention | None, name: str
) -> _core.GivenTransform:
    if value is None or isinstance(value, Transform):
        if convention is not None:
            raise InputError(f"convention is for the files of {name}=")
        return _core.GivenTransform.of([], None, None if value is None else value._chain.native)
    if not all(map(is_path, as_list(value))):
        raise InputError(
            f"{name} is a {type(value).__name__}, where a Transform or a path is expected\n"
            "  Transform.from_field and Transform.from_matrix make one from an array"
        )
    return _core.GivenTransform.of(as_paths(value, name), convention, None)


class Model:
    """A trained network. Threads may share one."""

    __module__ = "voxwarp"

    def __init__(self, network: _core.Network) -> None:
        """Models come from `load`."""
        if not isinstance(network, _core.Network):
            raise InputError("a Model comes from Model.load(path)")
        self._network = network

    @staticmethod
    def load(ckpt_path: PathLike, *, set: Assignments = ()) -> "Model":
        """Reads a checkpoint, also DeepReg's. A run's folder stands for its best one.

        Args:
            set: Changes to its config.
        """
        return Model(_core.Network.load(as_path(ckpt_path, "ckpt_path"), as_assignments(set)))

    def predict(
        self,
        fixed: ImageLike,
        moving: ImageLike,
        *,
        refine: int | None = None,
        refine_spacing: float | None = None,
        **options: Unpack[PairOptions],
    ) -> Result:
        """Registers a pair, to the same bits as `predict`. Labels and points only score it.

        Args:
            fixed, moving: As in `register`.
            refine: Steps of optimisation after the network. By default, as the model says.
            refine_spacing: For those, in millimetres.
            options: Labels, masks, points, devices and files; see `PairOptions`.
        """
        steps = None if refine is None else as_whole(refine, "refine")
        mm = None if refine_spacing is None else as_number(refine_spacing, "refine_spacing")
        return run_pair(lambda pair: self._network.predict(pair, steps, mm), fixed, moving, options)


def check_options(options: PairOptions) -> None:
    for name in options:
        if name in ("pairs", "series", "resume"):
            raise InputError(f"{name} is only a flag of the command\n  a call takes one pair")
        if name not in PairOptions.__annotations__:
            raise InputError(f"there is no keyword {name}")
        is_given = options.get(name) is not None if name == "fill" else options.get(name)
        if name in ("save", "inverse", "overwrite", "fill") and is_given and not options.get("out"):
            raise InputError(f"{name} is for files\n  give out=, or use result.transform")


def run_pair(
    method: Callable[[_core.PairRequest], _core.Found],
    fixed: ImageLike,
    moving: ImageLike,
    options: PairOptions,
) -> Result:
    check_options(options)
    # The engine only points at these.
    volumes: list[_core.Volume] = []

    def volume(image: ImageLike, name: str, is_label: bool = False) -> _core.Volume:
        if is_path(image):
            volumes.append(_core.Volume.in_file(as_path(image, name)))
            return volumes[-1]
        volumes.append(to_volume(image, name, keeps_ids=is_label))
        if not is_label and (count := volumes[-1].array.shape[3]) > 1:
            raise InputError(
                f"{name} holds {count} volumes, where one is expected\n"
                "  give one of them, or a list of images as the channels of one scan"
            )
        return volumes[-1]

    def scan(images: ImageLike, side: str) -> _core.Scan:
        parts: Any = [options.get(f"{side}_{part}") for part in ("label", "mask", "points")]
        label, mask, points = parts
        if not 1 <= len(as_list(images)) <= 9:
            raise InputError(f"{side} is a list of {len(images)}, and a scan has 1 to 9 channels")
        has_numbers = points is not None and not is_path(points)
        return _core.Scan(
            [volume(image, side) for image in as_list(images)],
            None if label is None else volume(label, f"{side}_label", is_label=True),
            None if mask is None else volume(mask, f"{side}_mask"),
            as_path(points, f"{side}_points") if is_path(points) else None,
            as_points(points, f"{side}_points").tolist() if has_numbers else [],
        )

    out, fill = options.get("out"), options.get("fill")
    request = _core.PairRequest(
        scan(fixed, "fixed"),
        scan(moving, "moving"),
        str(options.get("points_space", "lps")),
        None if out is None else as_path(out, "out"),
        ",".join(as_words(options.get("save", ()))),
        bool(options.get("inverse")),
        bool(options.get("overwrite")),
        None if fill is None else as_number(fill, "fill"),
        devices(options.get("gpu"), options.get("num_workers", 0)),
    )
    return result_of(method(request))


def result_of(found: _core.Found) -> Result:
    def cell(column: str, text: str) -> Any:
        if column in ("pair", "verdict"):
            return text
        return None if not text else int(text) if column == "label" else float(text)

    def between_grids(native: _core.Transform, saved: _core.Transform | None = None) -> Transform:
        return Transform(Chain(native, found.fixed, found.moving, found.fixed.axes, saved))

    header, *rows = found.table
    return Result(
        between_grids(found.matrix or found.saved, found.saved),
        None if found.linear is None else between_grids(found.linear),
        [{name: cell(name, text) for name, text in zip(header, row, strict=True)} for row in rows],
        found.doubts,
        found.png,
    )
