"""PairDataset, vt.dice, Transform.from_field and score."""

import csv
import pickle
import re
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import torch
import voxwarp
import voxwarp.torch as vt
from torch.utils.data import DataLoader, DistributedSampler

ROOT = Path(__file__).parents[2]
DATASET = {
    "type": "unpaired",
    "image_shape": [13, 12, 10],
    "train": {"dir": "builtin:unpaired/train"},
    "valid": {"dir": "builtin:unpaired/valid"},
}
AUGMENTATION = [
    {"name": "flip", "axes": [0], "probability": 1},
    {"name": "affine"},
    {"name": "ddf", "field_strength": 0.3, "low_res_size": [3, 3, 3]},
]

pytestmark = pytest.mark.filterwarnings("ignore::voxwarp.VoxwarpWarning")


def same(a, b):
    return a.keys() == b.keys() and all(np.array_equal(a[key], b[key]) for key in a)


def test_the_samples_are_those_that_train_sees():
    """A network that does not learn leaves its field zero, so its losses are those of the pairs."""
    train = {
        "backbone": {"name": "pyramid", "channels": [2]},
        "loss": {"image": {"name": "lncc", "kernel_size": 3}, "label": {"name": "dice"}},
        "optimizer": {"name": "SGD", "learning_rate": 1e-30},
        "preprocess": {"batch_size": 3, "data_augmentation": [*AUGMENTATION, {"name": "noise"}]},
        "seed": 4,
        "epochs": 2,
    }
    config = {"dataset": DATASET, "train": train}
    datasets = {split: vt.PairDataset(config, split) for split in ("train", "valid")}
    for row in voxwarp.train(config, gpu="").metrics:
        pairs = datasets[row["split"]]
        pairs.set_epoch(row["epoch"] - 1)
        batch = next(iter(DataLoader(pairs, len(pairs))))
        images = [batch.get(f"{side}_plain", batch[side]) for side in ("fixed", "moving")]
        ddf = torch.zeros(len(pairs), 3, 13, 12, 10)
        dice = vt.dice(batch["fixed_label"], batch["moving_label"], ddf)
        assert float(dice.mean()) == pytest.approx(row["loss/label_dice"], abs=1e-5)
        assert float(vt.lncc(*images, 3).mean()) == pytest.approx(row["loss/image_lncc"], abs=1e-5)
        assert torch.equal(images[0], batch["fixed"]) == (row["split"] == "valid")


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_workers_and_ranks_share_out_each_epoch(context):
    pairs = vt.PairDataset({"dataset": DATASET})
    loaders = [
        DataLoader(
            pairs,
            batch_size=None,
            sampler=DistributedSampler(pairs, 2, rank, shuffle=False),
            num_workers=1,
            persistent_workers=True,
            multiprocessing_context=context,
        )
        for rank in (0, 1)
    ]
    firsts = []
    for epoch in (0, 1):
        pairs.set_epoch(epoch)
        firsts.append(pairs[0])
        for rank, loader in enumerate(loaders):
            items = list(loader)
            assert len(items) == (len(pairs) + 1) // 2
            assert all(same(one, pairs[(2 * n + rank) % len(pairs)]) for n, one in enumerate(items))
    assert not same(*firsts)
    assert same(pickle.loads(pickle.dumps(pairs))[0], firsts[1])


@pytest.mark.parametrize("split", ["train", "valid"])
def test_a_field_becomes_the_transform_between_the_files(files, split):
    """Landmarks are placed and augmented with their scans, so they say what the field must be."""
    points = np.array([[-3.0, 7, 11], [4, 2, 13], [-9, 12, 8]])
    shift = np.array([2, -3, 1])
    np.savetxt("f.csv", points, delimiter=",")
    np.savetxt("m.csv", points + shift, delimiter=",")
    row = {**files, "fixed_points": "f.csv", "moving_points": "m.csv"}
    with Path("pairs.csv").open("w") as file:
        csv.writer(file).writerows([row.keys(), row.values()])
    listed = {"pairs": "pairs.csv"}
    preprocess = {"data_augmentation": AUGMENTATION}
    config = {"dataset": {**DATASET, "train": listed, "valid": listed}}
    pairs = vt.PairDataset({**config, "train": {"preprocess": preprocess}}, split)
    item = pairs[0]
    assert pairs.label_ids == [3, 8] and item["fixed_label"].unique().tolist() == [0, 1, 2]
    for n, point in enumerate(points):
        voxels = item["moving_points"][n] - item["fixed_points"][n]
        transform = pairs.transform(0, voxels.view(3, 1, 1, 1).expand(3, 13, 12, 10))
        assert transform.apply_points([point])[0] == pytest.approx(point + shift, abs=0.02)
    misses = np.linalg.norm(transform.apply_points(points) - points - shift, axis=1)
    scored = voxwarp.score(transform, **pairs.files(0))
    assert scored.mean("tre_mm") == pytest.approx(misses.mean(), abs=0.05)


@pytest.mark.parametrize("squared", [False, True])
def test_dice_of_ids_equals_dice_of_their_masks(squared):
    torch.manual_seed(0)
    ids = torch.tensor([0, 4, 17, 2035])
    fixed, moving = ids[torch.randint(4, (2, 1, 7, 5, 6))], ids[torch.randint(4, (2, 1, 5, 8, 7))]
    ddf = torch.randn(2, 3, 7, 5, 6, requires_grad=True)
    a, b = ((one == ids[1:].view(3, 1, 1, 1)).float() for one in (fixed, moving))
    at = (torch.from_numpy(np.indices((7, 5, 6))) + ddf).movedim(1, -1)
    grid = (2 * at / (torch.tensor(b.shape[2:]) - 1) - 1).flip(-1)
    warped = torch.nn.functional.grid_sample(b, grid, align_corners=True)
    sizes = (a + (warped**2 if squared else warped)).sum((2, 3, 4))
    wanted = -(2 * (a * warped).sum((2, 3, 4)) / sizes).mean(1)
    slope = torch.autograd.grad(wanted.sum(), ddf)[0]
    for labels in ((fixed, moving), (fixed.float(), moving.float()), (a, b)):
        found = vt.dice(*labels, ddf, squared=squared)
        torch.testing.assert_close(found, wanted)
        torch.testing.assert_close(torch.autograd.grad(found.sum(), ddf)[0], slope)


def test_a_field_from_an_array_is_what_simpleitk_makes_of_it(files, command):
    fixed = nibabel.load(files["fixed"])
    vectors = np.random.default_rng(0).normal(size=(*fixed.shape, 3))
    transform = voxwarp.Transform.from_field(vectors, fixed.affine)
    field = sitk.GetImageFromArray(vectors.transpose(2, 1, 0, 3))
    field.CopyInformation(sitk.ReadImage(files["fixed"]))
    sitk.WriteImage(field, "theirs.nii.gz")
    point = [-1.0, 9.0, 12.0]
    theirs = sitk.DisplacementFieldTransform(field).TransformPoint(point)
    assert transform.apply_points([point])[0] == pytest.approx(theirs, abs=1e-4)
    command("voxwarp", "score", **files, transform="theirs.nii.gz", out="out")
    rows = csv.DictReader(Path("out/metrics.csv").read_text().splitlines())
    wanted = [float(row["dice"]) for row in rows]
    for given in (transform, "theirs.nii.gz"):
        assert [row["dice"] for row in voxwarp.score(given, **files).metrics] == wanted


def test_wrong_input_names_its_cause(files):
    pairs = vt.PairDataset({"dataset": DATASET})
    label, ddf = torch.ones(1, 1, 4, 4, 4), torch.zeros(1, 3, 4, 4, 4)
    for action, cause in [
        (lambda: voxwarp.Transform(np.eye(4)), "use Transform.from_matrix"),
        (lambda: voxwarp.Model("logs/a"), "Model.load"),
        (lambda: voxwarp.Transform.from_field(np.zeros((3, 4, 5, 6)), np.eye(4)), "I, J, K, 3"),
        (lambda: voxwarp.Transform.from_field(np.full((2, 2, 2, 3), np.nan), np.eye(4)), "NaN"),
        (lambda: voxwarp.score(np.eye(4), **files), "is a ndarray"),
        (lambda: voxwarp.score(None, **files), "is None"),
        (lambda: vt.PairDataset({"dataset": DATASET}, "val"), "expected one of train, valid"),
        (lambda: vt.PairDataset({"dataset": DATASET}, "test"), "has no dataset.test"),
        (lambda: vt.PairDataset({"dataset": {**DATASET, "fitt": 1}}), "did you mean fit"),
        (lambda: pairs.set_epoch(-1), "counted from 0"),
        (lambda: pairs.transform(0, ddf), "one field"),
        (lambda: pairs.transform(0, ddf[0]), "13x12x10"),
        (lambda: vt.dice(label * 1.5, label, ddf), "neither whole numbers"),
        (lambda: vt.dice(label[0].long(), label.long(), ddf), "N, C, I, J, K"),
    ]:
        with pytest.raises(voxwarp.InputError, match=cause):
            action()
    with pytest.raises(IndexError, match="no pair"):
        pairs[len(pairs)]


def test_the_example_learns():
    script = ROOT / "examples/python/own_network.py"
    assert len(script.read_text().splitlines()) < 60

    def dice_after(epochs):
        words = [sys.executable, script, "unpaired_labeled_ddf.yaml", "out", epochs]
        shown = subprocess.run(words, capture_output=True, text=True, check=True).stdout
        return float(re.search(r"Dice (\S+)", shown)[1])

    assert dice_after("12") > dice_after("0") + 0.05
