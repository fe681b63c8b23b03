#!/usr/bin/env python3
"""Measures voxwarp's speed and memory on the CPU beside a PyTorch peer, and prints the tables of
docs/performance.md. Run it on an idle machine, after scripts/build."""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from scans import Size, write_scan

BENCH = Path(__file__).resolve().parent
WORKLOADS = ("local16", "local4", "unet16", "voxelmorph", "pyramid")
LARGE: Size = (160, 192, 224)
# voxwarp's own kernels follow the first, as oneDNN does. The others limit the rest of PyTorch.
AVX2_ONLY = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}

Word = str | int | Path
Row = Sequence[str]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float


@dataclass(frozen=True)
class Setup:
    voxwarp: Path
    peer: Path | None
    compiles: bool
    python: str
    hippocampus: Path | None
    rounds: int
    scratch: Path

    def workload(self, name: str) -> Path:
        return (self.peer or BENCH) / "workloads" / f"{name}.yaml"

    def peer_command(self) -> list[Word]:
        if self.peer is None:
            return [self.python, BENCH / "torch_step.py"]
        return [self.python, self.peer / "run.py", "bench"]

    def peer_modes(self) -> dict[str, list[str]]:
        """The flags of each way to run the peer."""
        return {"eager": [], "compiled": ["--compile"]} if self.compiles else {"eager": []}


def run(command: Sequence[Word], limits: dict[str, str] | None = None) -> tuple[str, Cost]:
    """The command's standard output, and the cost of its whole process."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            words, stdout=output, stderr=errors, env=os.environ | (limits or {})
        )
        _, status, usage = os.wait4(process.pid, 0)
        cost = Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            sys.exit(f"error: status {process.returncode} from {' '.join(words)}\n{errors.read()}")
        return output.read(), cost


def step_cost(command: Sequence[Word], limits: dict[str, str] | None) -> Cost:
    figures = json.loads(run(command, limits)[0].splitlines()[-1])
    return Cost(figures["seconds_per_step"], figures["peak_mb"])


def our_step(
    setup: Setup, workload: str, *flags: Word, limits: dict[str, str] | None = None
) -> Cost:
    return step_cost(
        [setup.voxwarp, "bench", "--gpu", "", "--config", setup.workload(workload), *flags], limits
    )


def peer_step(
    setup: Setup, workload: str, *flags: Word, limits: dict[str, str] | None = None
) -> Cost:
    return step_cost([*setup.peer_command(), setup.workload(workload), *flags], limits)


def median_cost(costs: Sequence[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.seconds for cost in costs),
        statistics.median(cost.peak_mb for cost in costs),
    )


def fastest_cost(costs: Sequence[Cost]) -> Cost:
    return min(costs, key=lambda cost: cost.seconds)


def in_turn(
    setup: Setup,
    *measures: Callable[[], Cost],
    summary: Callable[[Sequence[Cost]], Cost] = median_cost,
) -> list[Cost]:
    """A summary of each measure. They alternate, so a change in the machine's pace meets each."""
    rounds = [[measure() for measure in measures] for _ in range(setup.rounds)]
    return [summary(costs) for costs in zip(*rounds, strict=True)]


def train(setup: Setup, name: str, *assignments: str) -> Cost:
    """Trains `pyramid`, with no validation, into the run folder `name`."""
    command: list[Word] = [
        setup.voxwarp,
        "train",
        "--gpu",
        "",
        "--config",
        setup.workload("pyramid"),
    ]
    command += ["--log_dir", setup.scratch, "--exp_name", name]
    return run([*command, "--set", "dataset.valid=null", "train.save_period=10000", *assignments])[
        1
    ]


def last_epoch(setup: Setup, name: str) -> tuple[int, float]:
    """How many steps a run took, and the seconds of a step in its last epoch."""
    with (setup.scratch / name / "metrics.csv").open() as file:
        row = list(csv.DictReader(file))[-1]
    return int(row["step"]), float(row["seconds"]) * int(row["epoch"]) / int(row["step"])


def print_table(heading: Row, rows: Iterable[Row]) -> None:
    print(f"| {' | '.join(heading)} |\n{'|---' * len(heading)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def comparison_heading(setup: Setup) -> Row:
    times = (*(f"PyTorch {mode}, s" for mode in setup.peer_modes()), "voxwarp, s", "speed-up")
    return "workload", *times, "PyTorch, MB", "voxwarp, MB", "share"


def comparison(
    setup: Setup, workload: str, *flags: Word, limits: dict[str, str] | None = None
) -> Row:
    """The speed-up is over the peer's faster mode. Its memory is that of its leaner one, since the
    peak of a compiled run includes the compiler's."""
    modes = setup.peer_modes().values()
    *peers, ours = in_turn(
        setup,
        *(partial(peer_step, setup, workload, *flags, *mode, limits=limits) for mode in modes),
        partial(our_step, setup, workload, *flags, limits=limits),
    )
    peer_mb = min(peer.peak_mb for peer in peers)
    return (
        *(f"{cost.seconds:.3g}" for cost in (*peers, ours)),
        f"{fastest_cost(peers).seconds / ours.seconds:.1f}×",
        f"{peer_mb:.0f}",
        f"{ours.peak_mb:.0f}",
        f"{ours.peak_mb / peer_mb:.0%}",
    )


def compare_workloads(setup: Setup, limits: dict[str, str] | None = None) -> None:
    rows = ((name, *comparison(setup, name, limits=limits)) for name in WORKLOADS)
    print_table(comparison_heading(setup), rows)


def compare_on_large_grid(setup: Setup) -> None:
    figures = comparison(replace(setup, rounds=1), "pyramid", "--shape", *LARGE, "--steps", 1)
    print_table(comparison_heading(setup), [("pyramid at 160×192×224", *figures)])


def growth(change: str, before: float, after: float, unit: str) -> Row:
    digits = ".0f" if unit == "MB" else ".3g"
    return change, f"{before:{digits}} {unit}", f"{after:{digits}} {unit}", f"{after / before:.2f}×"


def growth_with_voxels(setup: Setup) -> Iterable[Row]:
    small, large = in_turn(
        setup,
        lambda: our_step(setup, "pyramid", "--shape", 80, 96, 80),
        lambda: our_step(setup, "pyramid", "--shape", 160, 192, 200, "--steps", 3),
    )
    yield growth("80×96×80 to 160×192×200 voxels: time", small.seconds, large.seconds, "s")
    yield growth("the same: memory", small.peak_mb, large.peak_mb, "MB")


def growth_with_labels(setup: Setup) -> Iterable[Row]:
    for name in ("pyramid", "local4"):
        few, many = (our_step(setup, name, "--labels", labels, "--steps", 2) for labels in (2, 30))
        yield growth(f"2 to 30 labels, {name}", few.peak_mb, many.peak_mb, "MB")


def growth_with_scans(setup: Setup) -> Iterable[Row]:
    cache_mb = 64
    scan = setup.scratch / "scan.nii.gz"
    write_scan(scan, (96, 96, 96), 1, seed=0)

    def peak_mb(count: int) -> float:
        images = setup.scratch / f"{count}-scans" / "images"
        images.mkdir(parents=True)
        for number in range(count):
            (images / f"{number}.nii.gz").write_bytes(scan.read_bytes())
        data = (
            f"dataset.train.dir={images.parent}",
            "dataset.train.labeled=false",
            f"dataset.cache_mb={cache_mb}",
        )
        return train(setup, f"with-{count}-scans", *data, "train.loss.label=null").peak_mb

    yield growth(f"20 to 200 scans of 96³, `cache_mb: {cache_mb}`", peak_mb(20), peak_mb(200), "MB")


def growth_with_steps(setup: Setup) -> Iterable[Row]:
    data = "dataset.train.dir=builtin:unpaired/train", "dataset.image_shape=[32,32,32]"
    train(setup, "one-epoch", *data)
    epochs = -(-200 // last_epoch(setup, "one-epoch")[0])
    short = train(setup, "short", *data, f"train.epochs={epochs}")
    long = train(setup, "long", *data, f"train.epochs={10 * epochs}")
    steps = (last_epoch(setup, name)[0] for name in ("short", "long"))
    yield growth("{} to {} steps of `train`".format(*steps), short.peak_mb, long.peak_mb, "MB")


def check_scaling(setup: Setup) -> None:
    checks = growth_with_voxels, growth_with_labels, growth_with_scans, growth_with_steps
    print_table(
        ("from … to", "before", "after", "ratio"), (row for check in checks for row in check(setup))
    )


def compare_real_epoch(setup: Setup) -> None:
    if setup.hippocampus is None:
        print("Skipped: it needs --hippocampus.")
        return
    runs = iter(range(2 * setup.rounds))

    def epoch(augmentation: str) -> Cost:
        name = f"epoch-{next(runs)}"
        data = (
            f"dataset.train.dir={setup.hippocampus}",
            f"train.preprocess.data_augmentation={augmentation}",
        )
        whole = train(setup, name, *data, "train.epochs=2")
        return Cost(last_epoch(setup, name)[1], whole.peak_mb)

    # An epoch's time is a mean, which a neighbour's burst raises, while `bench` gives a median,
    # which it does not. Only the least disturbed runs can show a difference of a few percent.
    bench, plain, augmented = in_turn(
        setup,
        lambda: our_step(setup, "pyramid", "--steps", 100),
        lambda: epoch("[]"),
        lambda: epoch("[{name: affine}, {name: gamma}]"),
        summary=fastest_cost,
    )
    rows = [
        growth(name, 1000 * bench.seconds, 1000 * real.seconds, "ms")
        for name, real in (("none", plain), ("affine and gamma", augmented))
    ]
    print_table(("augmentation", "a step of `bench`", "a step of `train`", "ratio"), rows)


def time_prediction(setup: Setup) -> None:
    def write_pair(name: str, size: Size, spacing: float) -> list[Path]:
        paths = [setup.scratch / name / "images" / f"{seed}.nii.gz" for seed in (1, 2)]
        for seed, path in enumerate(paths):
            write_scan(path, size, spacing, seed)
        return paths

    def row(name: str, pair: list[Path]) -> Row:
        def predict() -> Cost:
            with tempfile.TemporaryDirectory(dir=setup.scratch) as out:
                command: list[Word] = [
                    setup.voxwarp,
                    "predict",
                    "--gpu",
                    "",
                    "--ckpt_path",
                    setup.scratch / "network",
                ]
                return run([*command, "--moving", pair[0], "--fixed", pair[1], "--out", out])[1]

        (cost,) = in_turn(setup, predict)
        return name, f"{cost.seconds:.1f}", f"{cost.peak_mb:.0f}"

    # A trained field, unlike the zeros that a network starts with, takes time to compress.
    on_grid = write_pair("on-grid", LARGE, 2)
    data = (
        f"dataset.train.dir={setup.scratch / 'on-grid'}",
        "dataset.train.labeled=false",
        "train.loss.label=null",
    )
    train(setup, "network", *data, f"dataset.image_shape={list(LARGE)}", "dataset.fit=resize")
    rows = (
        row("160×192×224", on_grid),
        row("512×512×300", write_pair("ct", (512, 512, 300), 0.8)),
    )
    print_table(("scans", "seconds", "peak MB"), rows)


PARTS: dict[str, Callable[[Setup], None]] = {
    "workloads": compare_workloads,
    "avx2": lambda setup: compare_workloads(setup, AVX2_ONLY),
    "large": compare_on_large_grid,
    "scaling": check_scaling,
    "epoch": compare_real_epoch,
    "predict": time_prediction,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer",
        type=Path,
        help="a folder with another peer's run.py and workloads/, which is timed eager only "
        "(default: torch_step.py and workloads/ beside this script)",
    )
    parser.add_argument(
        "--no-compile", action="store_true", help="do not also time the peer with torch.compile"
    )
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has PyTorch")
    parser.add_argument(
        "--hippocampus", type=Path, help="the training scans' folder, for the part `epoch`"
    )
    parser.add_argument("--voxwarp", type=Path, default=BENCH.parent / "build/bin/voxwarp")
    parser.add_argument(
        "--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all"
    )
    parser.add_argument(
        "--rounds", type=int, default=3, help="how many runs each time is taken from"
    )
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    for needed in (args.voxwarp, args.peer and args.peer / "run.py", args.hippocampus):
        if needed is not None and not needed.exists():
            parser.error(f"{needed} does not exist")

    with tempfile.TemporaryDirectory(prefix="voxwarp-bench-") as scratch:
        setup = Setup(
            args.voxwarp.resolve(),
            args.peer,
            args.peer is None and not args.no_compile,
            args.python,
            args.hippocampus,
            args.rounds,
            Path(scratch),
        )
        for part in args.parts:
            print(f"\n## {part}\n", flush=True)
            PARTS[part](setup)


if __name__ == "__main__":
    main()
