import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxwarp import _core
from voxwarp._arguments import (
    Assignments,
    Config,
    Gpus,
    PathLike,
    as_assignments,
    as_number,
    as_path,
    as_recipe,
    as_whole,
    devices,
)
from voxwarp._errors import InputError


@dataclass(frozen=True)
class Run:
    """A finished run.

    Attributes:
        folder: Holds its checkpoints, metrics.csv and report.html. `Model.load` takes it.
    """

    __module__ = "voxwarp"

    folder: Path

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """The rows of metrics.csv: one for each epoch and split."""

        def cell(column: str, text: str) -> Any:
            if column == "split":
                return text
            return None if not text else int(text) if column in ("epoch", "step") else float(text)

        with (self.folder / "metrics.csv").open(newline="") as file:
            return [{key: cell(key, row[key]) for key in row} for row in csv.DictReader(file)]


def train(
    config: Config | None = None,
    *,
    exp_name: str = "",
    log_dir: PathLike = "logs",
    set: Assignments = (),
    max_epochs: int | None = None,
    seed: int | None = None,
    fold: str | None = None,
    resume: bool = False,
    ckpt_path: PathLike | None = None,
    init_from: PathLike | None = None,
    gpu: Gpus = None,
    replicas: int | None = None,
    num_workers: int = 0,
    replica_timeout: float = 600,
    profile: bool = False,
    on_epoch: Callable[[dict[str, Any]], object] | None = None,
) -> Run:
    """Trains a network or resumes a run, to the same bits as the command `train`.

    The keywords are its flags. On Ctrl-C, or if `on_epoch` raises, the run is saved and the
    exception is raised; `resume=True` continues it. A process trains one run at a time.

    Args:
        config: YAML files or a dict. By default, the checkpoint's.
        exp_name: The run's folder in `log_dir`. By default, the time.
        set: Changes to the config, such as {"train.epochs": 5}.
        fold: Such as "2/5", to validate on that part of the training data.
        gpu: Such as [0, 1], or "" for the CPU. By default, the visible GPUs.
        on_epoch: Called on this thread after each epoch, with a dict of "epoch", "step", and the
            metrics of "train" and any "valid".
    """
    if on_epoch is not None and not callable(on_epoch):
        raise InputError(f"on_epoch is {on_epoch!r}, where a function is expected")
    chosen = devices(gpu, num_workers)
    chosen.replicas = None if replicas is None else as_whole(replicas, "replicas")
    chosen.timeout_seconds = as_number(replica_timeout, "replica_timeout")
    options = _core.RunOptions()
    options.devices = chosen
    options.resume = bool(resume)
    options.profile = bool(profile)
    if fold is not None:
        options.fold = str(fold)
    if max_epochs not in (None, -1):
        options.max_epochs = as_whole(max_epochs, "max_epochs")
    if seed is not None:
        options.seed = as_whole(seed, "seed")
    if ckpt_path is not None:
        options.ckpt_path = as_path(ckpt_path, "ckpt_path")
    if init_from is not None:
        options.init_from = as_path(init_from, "init_from")

    def tell(rows: list[_core.EpochRow]) -> None:
        if on_epoch is not None:
            splits = {row.split: {**row.metrics, "seconds": row.seconds} for row in rows}
            on_epoch({"epoch": rows[0].epoch, "step": rows[0].step, **splits})

    recipe = as_recipe(config, as_assignments(set))
    folder = _core.train(recipe, options, as_path(log_dir, "log_dir"), str(exp_name), tell)
    return Run(folder.resolve())
