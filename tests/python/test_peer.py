import json
from pathlib import Path

import pytest
import torch_step
from config_keys import ConfigError
from torch_workload import read_workload

WORKLOADS = Path(__file__).parents[2] / "bench" / "workloads"
# Odd and even sides, which strided layers pad differently.
SHAPE = [12, 17, 10]
BRIEF = ["--shape", *map(str, SHAPE), "--steps", "1"]


def peer_figures(file, *flags):
    options = torch_step.parse_options([str(file), *BRIEF, *flags])
    return torch_step.measure(read_workload(file), options)


@pytest.mark.parametrize("name", ["local16", "local4", "unet16", "voxelmorph", "pyramid"])
def test_trains_as_many_parameters_as_voxwarp(name, command):
    file = WORKLOADS / f"{name}.yaml"
    ours = json.loads(command("voxwarp", "bench", *BRIEF, gpu="", config=file).splitlines()[-1])
    peer = peer_figures(file)
    for key in ("parameters", "shape", "batch_size"):
        assert peer[key] == ours[key]
    assert peer["seconds_per_step"] > 0
    assert 0 < abs(peer["last_loss"] - peer["first_loss"]) < 1


def test_prints_one_line_of_json(command):
    file = WORKLOADS / "pyramid.yaml"
    figures = json.loads(command("python", torch_step.__file__, file, *BRIEF))
    assert figures["shape"] == SHAPE
    assert figures["peak_mb"] > 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("name: pyramid", "name: global", "train.backbone.name: .* got 'global'"),
        ("steps: 0", "steps: 5", "train.backbone.steps: the peer takes 0"),
        ("name: lncc", "name: lncc, kernel_size: 4", "train.loss.image.kernel_size: .* odd"),
        ("name: Adam", "name: SGD", "train.optimizer.name: .* got 'SGD'"),
        ("epochs: 1", "symmetric: true", "train.symmetric: .* not implement"),
        ("label:", "landmark:", "train.loss.landmark: .* not implement"),
        ("labeled: true", "labeled: false", "dataset.train.labeled: .* only true"),
    ],
)
def test_refuses_what_it_does_not_implement(old, new, message, tmp_path):
    file = tmp_path / "changed.yaml"
    file.write_text((WORKLOADS / "pyramid.yaml").read_text().replace(old, new))
    with pytest.raises(ConfigError, match=message):
        read_workload(file)
