"""Builds in PyTorch what a voxwarp config describes: the network, the losses and the optimiser."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import plain_operators as plain
from config_keys import ConfigError, Keys
from torch import Tensor, nn
from torch_pyramid import read_pyramid
from torch_unet import read_unet
from torch_voxelmorph import read_voxelmorph

# On a thinner grid, `bending` has no voxel at which all its differences fit.
SMALLEST_SIDE = 5

Loss = Callable[..., Tensor]


def read_lncc(keys: Keys) -> Loss:
    kernel_size = keys.integer("kernel_size", 9, least=1)
    if kernel_size % 2 == 0:
        keys.reject("kernel_size", "an odd size")
    return partial(plain.lncc, kernel_size=kernel_size)


BACKBONES: dict[str, Callable[[Keys], nn.Module]] = {
    "local": partial(read_unet, is_local=True),
    "unet": partial(read_unet, is_local=False),
    "voxelmorph": read_voxelmorph,
    "pyramid": read_pyramid,
}
LOSSES: dict[str, dict[str, Callable[[Keys], Loss]]] = {
    "image": {
        "lncc": read_lncc,
        "gmi": lambda keys: partial(plain.gmi, num_bins=keys.integer("num_bins", 23, least=2)),
    },
    "label": {
        "dice": lambda keys: partial(plain.dice, scales=keys.integers("scales", [0], least=0)),
    },
    "regularization": {
        "bending": lambda _: plain.bending,
        "gradient": lambda _: plain.gradient,
        "diffusion": lambda _: plain.diffusion,
    },
}


@dataclass(frozen=True)
class Term:
    kind: str
    weight: float
    loss: Loss


@dataclass(frozen=True)
class Workload:
    shape: list[int]
    batch_size: int
    network: nn.Module
    gives_velocity: bool
    terms: list[Term]
    learning_rate: float


def read_shape(dataset: Keys) -> list[int]:
    # Like `voxwarp bench`, the peer reads no scans.
    dataset.allow("type", "fit", "valid", "test")
    split = dataset.section("train")
    split.allow("dir", "format")
    if not split.flag("labeled", False):
        split.reject("labeled", "only true")
    shape = dataset.integers("image_shape", least=SMALLEST_SIDE)
    if len(shape) != 3:
        dataset.reject("image_shape", "three sizes")
    return shape


def read_terms(losses: Keys) -> list[Term]:
    terms = []
    for kind, readers in LOSSES.items():
        if losses.has(kind):
            entry = losses.section(kind)
            weight = entry.number("weight", 1)
            if not weight > 0:
                entry.reject("weight", "a weight above 0")
            terms.append(Term(kind, weight, readers[entry.choice("name", readers)](entry)))
    return terms


def read_workload(file: Path) -> Workload:
    """Raises ConfigError for a key or a value that the peer does not implement."""
    config = Keys.load(file)
    train = config.section("train")
    backbone, optimizer, preprocess = map(train.section, ("backbone", "optimizer", "preprocess"))
    # These have no part in a step of `voxwarp bench` either.
    train.allow("epochs", "save_period")
    preprocess.allow("data_augmentation")
    optimizer.choice("name", ["adam"], "adam")
    workload = Workload(
        shape=read_shape(config.section("dataset")),
        batch_size=preprocess.integer("batch_size", least=1),
        network=BACKBONES[backbone.choice("name", BACKBONES)](backbone),
        gives_velocity=train.choice("method", ["ddf", "dvf"], "ddf") == "dvf",
        terms=read_terms(train.section("loss")),
        learning_rate=optimizer.number("learning_rate", 1e-3),
    )
    config.refuse_unread()
    if not workload.terms:
        raise ConfigError("train.loss: expected at least one loss")
    return workload
