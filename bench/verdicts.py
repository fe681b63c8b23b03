"""How often the verdict is right, on pairs whose true transform is known.

usage: verdicts.py VOXWARP SCAN SCAN..

The scans should show different kinds of anatomy, and have the kind before a colon, as in
brain:a.nii.gz. voxwarp sees no labels. A result is bad if its tissue is over three voxels off on
average, or if the scans are unrelated. Pairs are made until there are 25 of each of four groups.
Needs numpy, scipy and SimpleITK.
"""

import csv
import itertools
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation

Array = NDArray[np.float64]
EACH = 25
MOST_VOXELS = 130_000
GROUPS = ("good, one contrast", "good, two contrasts", "bad, wrong place", "bad, unrelated")


@dataclass
class Case:
    """A pair on grids of 1 mm cubes along L, P and S, so that millimetres are voxels."""

    name: str
    fixed: Array
    moving: Array
    #: Where each fixed voxel lies in the moving scan; None if they are unrelated.
    truth: Array | None
    crosses_contrasts: bool = False
    command: tuple[str, ...] = ("register",)
    #: For the command's last flag.
    matrix: Array | None = None


def read(path: str) -> Array:
    """From 0 to about 1, in cubic voxels."""
    image = sitk.DICOMOrient(sitk.ReadImage(path), "LPS")
    values = sitk.GetArrayFromImage(image).T.astype(float)
    spacing = np.array(image.GetSpacing())
    zoom = spacing / np.cbrt(spacing.prod() * max(values.size / MOST_VOXELS, 1))
    values = ndimage.zoom(ndimage.gaussian_filter(values, 0.35 / zoom * (zoom < 1)), zoom, order=1)
    low, high = np.percentile(values, [1, 99.5])
    return np.asarray(np.clip((values - low) / (high - low), 0, 1.2))


def voxels(shape: tuple[int, ...]) -> Array:
    return np.moveaxis(np.indices(shape), 0, -1).astype(float)


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], sigma: float) -> Array:
    values = ndimage.gaussian_filter(rng.normal(size=shape), sigma)
    return np.asarray(values / values.std())


def pose(shape: tuple[int, ...], turn: Array, shift: Array) -> Array:
    matrix, middle = np.eye(4), (np.array(shape) - 1) / 2
    matrix[:3, :3] = Rotation.from_rotvec(turn, degrees=True).as_matrix()
    matrix[:3, 3] = middle + shift - matrix[:3, :3] @ middle
    return matrix


def other_contrast(rng: np.random.Generator, values: Array) -> Array:
    """Tissues in a random order of brightness, blurred, and with blotches of their own."""
    curve = np.concatenate([[0], rng.permutation(np.linspace(0.1, 1, 5))])
    mapped = np.interp(values, [0.04, 0.15, 0.35, 0.55, 0.75, 1], curve)
    blotches = 0.08 * smooth_noise(rng, values.shape, 1.5) * (values > 0.1)
    return np.asarray(ndimage.gaussian_filter(mapped + blotches, rng.uniform(0.4, 1)))


def acquired(rng: np.random.Generator, values: Array) -> Array:
    """With a bias field and noise."""
    bias = 1 + 0.1 * smooth_noise(rng, values.shape, 12)
    return np.asarray(np.abs(values * bias + rng.normal(0, rng.uniform(0.01, 0.07), values.shape)))


def related(rng: np.random.Generator, name: str, scan: Array, crosses: bool) -> Case:
    matrix = pose(scan.shape, rng.uniform(-8, 8, 3), rng.uniform(-3, 3, 3))
    bend = np.stack([smooth_noise(rng, scan.shape, 9) for _ in range(3)], -1) * rng.uniform(0, 1.2)
    truth = voxels(scan.shape) @ matrix[:3, :3].T + matrix[:3, 3] + bend
    fixed = ndimage.map_coordinates(scan, np.moveaxis(truth, -1, 0), order=1)
    moving = other_contrast(rng, scan) if crosses else scan
    return Case(name, acquired(rng, fixed), acquired(rng, moving), truth, crosses, matrix=matrix)


def misled(rng: np.random.Generator, case: Case, kind: int) -> Case:
    """Given a wrong transform to score, or to start from."""
    assert case.matrix is not None
    direction = rng.normal(size=3) * (np.array(case.fixed.shape) / max(case.fixed.shape)) ** 2
    direction /= np.linalg.norm(direction)
    axis = np.eye(3)[np.argmin(case.fixed.shape)]
    case.command, turn, shift = [
        (("score", "--transform"), 0, rng.uniform(4, 10)),
        (("score", "--transform"), rng.uniform(15, 40), 0),
        (("register", "--stages", "deformable", "--initial"), rng.uniform(60, 180), 0),
        (("register", "--initial"), rng.uniform(90, 180), 0),
        (("register", "--stages", "deformable", "--initial"), 0, rng.uniform(18, 26)),
    ][kind % 5]
    case.matrix = case.matrix @ pose(case.fixed.shape, turn * axis, shift * direction)
    return case


def cases(scans: list[tuple[str, Array]], group: int) -> Iterator[Case]:
    rng = np.random.default_rng(group)
    for n, (kind, scan) in enumerate(itertools.cycle(scans)):
        if group < 2:
            yield related(rng, kind, scan, crosses=group == 1)
        elif group == 2:
            yield misled(rng, related(rng, kind, scan, bool(rng.integers(2))), n + n // len(scans))
        else:
            others = [one for one in scans if one[0] != kind]
            other_kind, other = others[rng.integers(len(others))]
            if n % 8 == 7:
                other_kind, other = "noise", smooth_noise(rng, scan.shape, rng.uniform(0.5, 2))
            yield Case(f"{kind} and {other_kind}", acquired(rng, scan), acquired(rng, other), None)


def run(voxwarp: str, case: Case) -> tuple[float, dict[str, str]]:
    """The true error in voxels, and the row of metrics.csv."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command = [voxwarp, *case.command]
        if len(case.command) > 1 and case.matrix is not None:
            numbers = " ".join(map(str, [*case.matrix[:3, :3].ravel(), *case.matrix[:3, 3]]))
            (folder / "given.tfm").write_text(
                "#Insight Transform File V1.0\nTransform: AffineTransform_double_3_3\n"
                f"Parameters: {numbers}\nFixedParameters: 0 0 0\n"
            )
            command.append("given.tfm")
        for side, values in ("fixed", case.fixed), ("moving", case.moving):
            image = sitk.GetImageFromArray(values.T.astype(np.float32))
            sitk.WriteImage(image, str(folder / f"{side}.nii"))
            command += [f"--{side}", f"{side}.nii"]
        command += ["--out", "out", "--save", "transform", "--gpu", "", "--num_workers", "1"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode not in (0, 3):
            raise RuntimeError(done.stderr)
        with (folder / "out/metrics.csv").open() as table:
            row = next(csv.DictReader(table))
        if case.truth is None:
            return np.inf, row
        saved = sitk.ReadImage(str(folder / "out/transform.nii.gz"))
        field = sitk.GetArrayFromImage(saved).transpose(2, 1, 0, 3)
        errors = np.linalg.norm(voxels(case.fixed.shape) + field - case.truth, axis=-1)
        return float(errors[case.fixed > 0.2].mean()), row


def main(voxwarp: str, named_scans: list[str]) -> None:
    scans = [(name.split(":")[0], read(name.split(":", 1)[1])) for name in named_scans]
    verdicts: list[Counter[str]] = [Counter() for _ in GROUPS]
    with ThreadPoolExecutor(2) as pool:
        for aim in range(len(GROUPS)):
            source = cases(scans, aim)
            while (missing := EACH - verdicts[aim].total()) > 0:
                batch = list(itertools.islice(source, missing))
                for case, (error, row) in zip(
                    batch, pool.map(lambda case: run(voxwarp, case), batch), strict=True
                ):
                    # A result belongs where it ended up, whatever was aimed at.
                    is_unrelated = case.truth is None
                    group = 3 if is_unrelated else 2 if error > 3 else int(case.crosses_contrasts)
                    verdicts[group][row["verdict"].split(":")[0]] += 1
                    print(
                        f"{GROUPS[group]}; {case.name}; {' '.join(case.command)};",
                        f"{error:.1f} voxels;",
                        f"{row['agreement']}; {row['confirmed_percent']}; {row['verdict']}",
                        flush=True,
                    )
    for name, counts in zip(GROUPS, verdicts, strict=True):
        print(f"{name}:", ", ".join(f"{counts[one]} {one}" for one in ("ok", "doubtful", "failed")))


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(str(Path(sys.argv[1]).resolve()), sys.argv[2:])
