#!/usr/bin/env python3
"""Times `voxwarp register` beside greedy and ANTs in one run, in CPU seconds, and scores both.

    bench/register_peers.py --volumes brain/pairs.csv hippocampus/pairs.csv:10
        --sections histology/pairs.csv --series epi.nii.gz --enlarged lung/pairs.csv

A number after a colon takes only so many pairs. It needs antspyx, picsl_greedy and SimpleITK.
voxwarp's time is its whole process, with scoring, the report and every file. A peer's is reading
and registering alone. `voxwarp score` measures the transforms of both.
"""

import argparse
import csv
import importlib
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

ants: Any = importlib.import_module("ants")
sitk: Any = importlib.import_module("SimpleITK")

VOXWARP = Path(__file__).resolve().parent.parent / "build/bin/voxwarp"
FRAMES = 60
ENLARGED = (512, 512, 300)

Pair = dict[str, Path]
#: Registers a pair in a folder, and returns the flags that name its transform.
Peer = Callable[[Pair, Path], list[str | Path]]


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    peak_gb: float


def voxwarp(*words: str | Path, **flags: str | Path) -> Cost:
    named = [word for flag, value in flags.items() for word in (f"--{flag}", value)]
    with tempfile.TemporaryFile("w+") as log:
        program = subprocess.Popen([VOXWARP, *words, *named, "--gpu", ""], stdout=log, stderr=log)
        _, status, used = os.wait4(program.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 3):
            log.seek(0)
            raise SystemExit(log.read())
    return Cost(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e9)


def rows_of(table: Path) -> list[dict[str, str]]:
    with table.open(newline="") as file:
        return list(csv.DictReader(file))


def pairs_in(listing: str) -> Iterator[Pair]:
    name, _, count = listing.partition(":")
    for row in rows_of(Path(name))[: int(count) if count else None]:
        yield {key: Path(name).parent / value for key, value in row.items() if key != "id"}


def accuracy(folder: Path) -> float:
    """The mean Dice, or else the landmarks' error."""
    cells = [row["dice"] or row["tre_mm"] for row in rows_of(folder / "metrics.csv")]
    return fmean(float(cell) for cell in cells if cell)


def greedy(pair: Pair, folder: Path) -> list[str | Path]:
    """With the settings that are published for brains."""
    tool = importlib.import_module("picsl_greedy").Greedy3D
    scans = f"-V 0 -i {pair['fixed']} {pair['moving']} -m WNCC 2x2x2"
    affine, warp = folder / "affine.mat", folder / "warp.nii"
    tool().execute(f"{scans} -a -dof 12 -ia-image-centers -n 100x50x10 -o {affine}")
    tool().execute(f"{scans} -it {affine} -n 100x100x40 -s 1.5mm 0.5mm -o {warp}")
    return ["--transform", warp, affine, "--from", "niftyreg"]


def ants_on_grey(pair: Pair, folder: Path) -> list[str | Path]:
    def grey(path: Path) -> Any:
        colours = sitk.GetArrayFromImage(sitk.ReadImage(str(path)))
        return ants.from_numpy(np.atleast_3d(colours).mean(-1).T.astype("f4"))

    found = ants.registration(
        grey(pair["fixed"]), grey(pair["moving"]), "SyN", outprefix=f"{folder}/"
    )
    return ["--transform", *found["fwdtransforms"]]


def compare_pairs(listing: str, name: str, peer: Peer) -> None:
    figures = []
    for pair in pairs_in(listing):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            ours = voxwarp("register", fixed=pair["fixed"], moving=pair["moving"], out=folder / "a")
            started = time.process_time()
            transform = peer(pair, folder)
            theirs = time.process_time() - started
            voxwarp("score", transform=folder / "a/transform.nii.gz", **pair, out=folder / "ours")
            voxwarp("score", *transform, **pair, out=folder / "theirs")
            figures.append(
                (ours.cpu_seconds, accuracy(folder / "ours"), theirs, accuracy(folder / "theirs"))
            )
    seconds, score, peer_seconds, peer_score = np.mean(figures, axis=0)
    print(
        f"{listing}: voxwarp {seconds:.2f} s and {score:.3f}, {name} {peer_seconds:.2f} s and "
        f"{peer_score:.3f}; share {seconds / peer_seconds:.3f}",
        flush=True,
    )


def write_series(frame: Path, series: Path) -> list[Any]:
    """A random walk of one frame, with noise. Returns each frame's map to the first."""
    image = sitk.ReadImage(str(frame), sitk.sitkFloat32)
    middle = image.TransformContinuousIndexToPhysicalPoint([n / 2 for n in image.GetSize()])
    random = np.random.default_rng(0)
    steps = random.normal(size=(FRAMES, 6)) * np.repeat([0.003, 0.2], 3)
    motions, frames = [], []
    for pose in np.cumsum(steps, axis=0) - steps[0]:
        motions.append(sitk.Euler3DTransform(middle, *pose[:3], pose[3:].tolist()))
        values = sitk.GetArrayFromImage(sitk.Resample(image, motions[-1], sitk.sitkBSpline))
        noisy = values + random.normal(0, 0.02 * values.max(), values.shape)
        frames.append(sitk.GetImageFromArray(noisy.astype("f4")))
        frames[-1].CopyInformation(image)
    sitk.WriteImage(sitk.JoinSeries(frames), str(series))
    return motions


def motion_error_mm(motions: list[Any], files: list[str]) -> float:
    """How far the corrected frames lie from the first, 50 mm from the middle."""
    points = np.array(motions[0].GetCenter()) + 50 * np.vstack([np.eye(3), -np.eye(3)])
    chains = [
        sitk.CompositeTransform([motion, sitk.ReadTransform(file)])
        for motion, file in zip(motions, files, strict=True)
    ]
    landed = np.array([[one.TransformPoint(at.tolist()) for at in points] for one in chains])
    return float(np.linalg.norm(landed[1:] - landed[0], axis=-1).mean())


def compare_series(frame: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        series, out = Path(scratch, "series.nii.gz"), Path(scratch, "out")
        motions = write_series(frame, series)
        ours = voxwarp("register", series=series, out=out).cpu_seconds / FRAMES
        started = time.process_time()
        found = ants.motion_correction(ants.image_read(str(series)), outprefix=f"{scratch}/ants")
        theirs = (time.process_time() - started) / FRAMES
        error = motion_error_mm(motions, sorted(map(str, out.glob("frame_*/affine.tfm"))))
        peer_error = motion_error_mm(motions, [files[0] for files in found["motion_parameters"]])
    print(
        f"a frame of {frame}: voxwarp {ours:.3f} s and {error:.3f} mm, ANTs {theirs:.3f} s and "
        f"{peer_error:.3f} mm; share {ours / theirs:.3f}",
        flush=True,
    )


def write_enlarged(scan: Path, size: tuple[int, ...], out: Path) -> Path:
    image = sitk.ReadImage(str(scan))
    ratios = np.divide(image.GetSize(), size)
    origin = image.TransformContinuousIndexToPhysicalPoint((ratios / 2 - 0.5).tolist())
    grid = (origin, (ratios * image.GetSpacing()).tolist(), image.GetDirection())
    sitk.WriteImage(sitk.Resample(image, size, sitk.Transform(), sitk.sitkLinear, *grid), str(out))
    return out


def compare_sizes(listing: str) -> None:
    pair = next(pairs_in(listing))
    for divisor in (4, 2, 1.2, 1):
        size = tuple(round(side / divisor) for side in ENLARGED)
        with tempfile.TemporaryDirectory() as scratch:
            sides = ("fixed", "moving")
            large = {n: write_enlarged(pair[n], size, Path(scratch, f"{n}.nii")) for n in sides}
            cost = voxwarp("register", **(pair | large), out=Path(scratch, "out"))
            print(
                f"{listing} at {size}: {cost.cpu_seconds:.1f} s, {cost.peak_gb:.2f} GB and "
                f"{accuracy(Path(scratch, 'out')):.3f}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--volumes", nargs="+", default=[], help="lists of pairs, beside greedy")
    parser.add_argument("--sections", help="a list of pairs of pictures, beside ANTs")
    parser.add_argument("--series", type=Path, help="one frame, to make a moving series of")
    parser.add_argument("--enlarged", help="a list, whose first pair is registered at four sizes")
    options = parser.parse_args()
    # A child starts with this process's peak memory as its own, and the peers raise that.
    if options.enlarged:
        compare_sizes(options.enlarged)
    for listing in options.volumes:
        compare_pairs(listing, "greedy", greedy)
    if options.sections:
        compare_pairs(options.sections, "ANTs", ants_on_grey)
    if options.series:
        compare_series(options.series)


if __name__ == "__main__":
    main()
