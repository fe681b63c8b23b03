"""Jobs on many files. Each runs the program that the package carries, so a long job holds no
memory in this process, and Ctrl-C leaves a folder that `resume=True` continues."""

import csv
import os
import signal
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from voxwarp import _programs
from voxwarp._arguments import (
    Assignments,
    Gpus,
    PathLike,
    Paths,
    Words,
    as_assignments,
    as_list,
    as_path,
    as_paths,
    as_words,
)
from voxwarp._console import Kind, show
from voxwarp._errors import InputError, RunError
from voxwarp._transform import Convention

EXIT_BAD_INPUT = 2
EXIT_NO_MATCH = 3
PATH_FLAGS = frozenset(
    [
        "image",
        "atlases",
        "ckpt_path",
        "names",
        "config",
        "series",
        "fixed_mask",
        "out",
        "transform",
        "reference",
        "motion",
        "mesh",
        "points",
    ]
)
TEXT_COLUMNS = frozenset(["image", "scan", "pair", "name", "stage", "kept", "loss", "verdict"])


class StudyOptions(TypedDict, total=False):
    """What `segment`, `template` and `correct_motion` share. Each is the flag of that name."""

    stages: Words
    loss: str
    smoothness: float
    sliding: bool
    config: Paths
    set: Assignments
    overwrite: bool
    gpu: Gpus
    num_workers: int


@dataclass(frozen=True)
class Study:
    """A finished job.

    Attributes:
        folder: Holds its volumes, tables and report.html.
    """

    __module__ = "voxwarp"

    folder: Path

    def table(self, name: str) -> list[dict[str, Any]]:
        """The rows of one of its tables, such as "volumes.csv". An empty cell is None."""

        def cell(column: str, text: str) -> Any:
            if column in TEXT_COLUMNS:
                return text
            if text in ("", "n/a"):
                return None
            return int(text) if column in ("label", "frame") else float(text)

        tables = sorted(path.name for path in self.folder.glob("*.[ct]sv"))
        if name not in tables:
            raise InputError(f"{self.folder} has no table {name}\n  it has {', '.join(tables)}")
        with (self.folder / name).open(newline="", encoding="utf-8-sig") as file:
            rows = csv.DictReader(file, delimiter="\t" if name.endswith(".tsv") else ",")
            return [{key: cell(key, row[key]) for key in row} for row in rows]


def segment(
    image: Paths,
    atlases: PathLike,
    *,
    out: PathLike,
    ckpt_path: PathLike | None = None,
    names: PathLike | None = None,
    resume: bool = False,
    replicas: int | None = None,
    **options: Unpack[StudyOptions],
) -> Study:
    """Labels scans from a folder of atlases, as `voxwarp segment` does.

    Args:
        image: One file or several. Each gets a folder in `out`, with label.nii.gz.
        atlases: A folder with images/ and labels/.
        ckpt_path: A network that was trained on such scans, which is much faster.
        names: The labels' names: FreeSurfer's or ITK-SNAP's table, or a CSV.
    """
    flags = {"ckpt_path": ckpt_path, "names": names, "resume": resume, "replicas": replicas}
    return Study(run(["segment"], image=image, atlases=atlases, out=out, **flags, **options))


def template(
    images: Paths,
    *,
    out: PathLike,
    labels: Sequence[PathLike | None] | None = None,
    names: PathLike | None = None,
    save: Words | None = None,
    ckpt_path: PathLike | None = None,
    fill: float | None = None,
    resume: bool = False,
    **options: Unpack[StudyOptions],
) -> Study:
    """Builds the unbiased mean of some scans and measures each, as `voxwarp template` does.

    Args:
        labels: One for each image, or None where it has none. They give volumes.csv.
        save: Such as "log_jacobian".
    """
    words = ["template", *(word_of(path) for path in as_paths(images, "images"))]
    if labels is not None:
        paths = (None if one is None else as_path(one, "labels") for one in as_list(labels))
        words += ["--labels", *("none" if path is None else word_of(path) for path in paths)]
    flags = {"names": names, "save": save, "ckpt_path": ckpt_path, "fill": fill, "resume": resume}
    return Study(run(words, out=out, **flags, **options))


def correct_motion(
    series: PathLike,
    *,
    out: PathLike,
    reference_frame: int | None = None,
    fixed_mask: PathLike | None = None,
    interpolation: Literal["cubic", "linear", "nearest"] | None = None,
    fill: float | None = None,
    **options: Unpack[StudyOptions],
) -> Study:
    """Corrects the motion in a 4D file, as `voxwarp register --series` does."""
    flags = {
        "reference_frame": reference_frame,
        "fixed_mask": fixed_mask,
        "interpolation": interpolation,
        "fill": fill,
    }
    return Study(run(["register"], series=series, out=out, **flags, **options))


def warp(
    image: PathLike | None = None,
    *,
    out: PathLike,
    transform: Paths | None = None,
    convention: Convention | None = None,
    reference: PathLike | None = None,
    motion: PathLike | Study | None = None,
    spacing: float | Sequence[float] | Literal["own"] | None = None,
    mesh: PathLike | None = None,
    kind: Literal["vector", "tensor"] | None = None,
    axes: Literal["lps", "ras", "voxel", "fsl"] | None = None,
    label: bool = False,
    interpolation: Literal["linear", "nearest", "cubic", "label"] | None = None,
    fill: float | None = None,
) -> Path:
    """Carries a series, a mesh, vectors or tensors from file to file, as `voxwarp warp` does.
    For an image in memory, use `Transform.apply`.

    Args:
        convention: The tool that wrote a bare matrix or a plain 4D field: the flag --from.
        motion: What `correct_motion` gave for this series.

    Returns:
        The file that was written.
    """
    return run(
        ["warp"],
        image=image,
        out=out,
        transform=transform,
        reference=reference,
        motion=motion.folder if isinstance(motion, Study) else motion,
        spacing=spacing,
        mesh=mesh,
        kind=kind,
        axes=axes,
        label=label,
        interpolation=interpolation,
        fill=fill,
        **{"from": convention},
    )


def word_of(path: Path) -> str:
    """So that a file's name is never taken for a flag, or for the word none."""
    is_ambiguous = str(path).startswith("-") or str(path).lower() == "none"
    return f"./{path}" if is_ambiguous else str(path)


def words_of(flag: str, value: Any) -> list[str]:
    if value is None or value is False:
        return []
    if flag in PATH_FLAGS:
        return [f"--{flag}", *map(word_of, as_paths(value, flag))]
    if flag == "set":
        return [f"--set={one}" for one in as_assignments(value)]
    if value is True:
        return [f"--{flag}"]
    parts = as_words(value) if flag in ("stages", "save") else map(str, as_list(value))
    return [f"--{flag}={','.join(parts)}"]


def messages_in(lines: Iterable[str]) -> Iterator[str]:
    """Each warning and error with the indented lines that follow it, and any other line at once."""
    held = ""
    for line in lines:
        if held and not line.startswith("  "):
            yield held
            held = ""
        if held or line.startswith(("warning: ", "error: ")):
            held += line
        else:
            yield line
    if held:
        yield held


def run(words: Sequence[str], **flags: Any) -> Path:
    """Returns the place of the flag `out`."""
    out = as_path(flags["out"], "out").absolute()
    arguments = [*words, *(word for flag in flags for word in words_of(flag, flags[flag]))]
    errors = []
    with subprocess.Popen(
        [_programs.PROGRAM, *arguments],
        env=os.environ | _programs.library_path(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="backslashreplace",
    ) as program:
        try:
            for message in messages_in(program.stdout or ()):
                if message.startswith("error: "):
                    errors.append(message.removeprefix("error: ").rstrip())
                else:
                    is_warning = message.startswith("warning: ")
                    show(Kind.WARNING if is_warning else Kind.INFORMATION, message)
        except BaseException:
            program.send_signal(signal.SIGINT)
            program.communicate()
            raise
    if program.returncode not in (0, EXIT_NO_MATCH):
        cause = "\n".join(errors) or f"the program ended with status {program.returncode}"
        raise (InputError if program.returncode == EXIT_BAD_INPUT else RunError)(cause)
    return out
