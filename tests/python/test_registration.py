import csv
import gc
import io
import os
import re
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ants
import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import voxwarp

READERS = {"sitk": sitk.ReadImage, "nibabel": nibabel.load, "ants": ants.image_read}
WRITERS = {"sitk": sitk.WriteImage, "nibabel": nibabel.save, "ants": ants.image_write}
POINTS = np.random.default_rng(0).uniform(-9, 9, (20, 3)) + np.array([-3, 7, 11])


def voxels(path):
    return np.asanyarray(nibabel.load(path).dataobj)


@pytest.fixture(scope="module")
def result(files):
    return voxwarp.register(**files, gpu="")


@pytest.mark.parametrize("stages", ["rigid", "rigid,affine,deformable"])
def test_gives_the_bits_of_the_command(files, command, stages):
    command("voxwarp", "register", "--inverse", **files, stages=stages, save="jacobian", out="c")
    images = {name: nibabel.load(path) for name, path in files.items()}
    found = voxwarp.register(**images, stages=stages.split(","))
    transform = found.transform
    transform.save("t.nii.gz")
    transform.inverse().save("back.nii.gz")
    found.linear.save("a.tfm")
    assert Path("t.nii.gz").read_bytes() == Path("c/transform.nii.gz").read_bytes()
    assert Path("back.nii.gz").read_bytes() == Path("c/inverse_transform.nii.gz").read_bytes()
    assert Path("a.tfm").read_bytes() == Path("c/affine.tfm").read_bytes()
    assert np.array_equal(transform.apply(files["moving"]), voxels("c/warped_image.nii.gz"))
    label = transform.apply(images["moving_label"], interpolation="nearest")
    assert np.array_equal(label.dataobj, voxels("c/warped_label.nii.gz"))
    assert label.get_data_dtype() == np.int16
    assert np.array_equal(transform.jacobian(), voxels("c/jacobian.nii.gz"))
    rows = list(csv.DictReader(io.StringIO(Path("c/metrics.csv").read_text())))
    assert [list(row) for row in found.metrics] == [list(row) for row in rows]
    assert [row["dice"] for row in found.metrics] == [float(row["dice"]) for row in rows]
    assert [row["label"] for row in found.metrics] == [3, 8]


def test_writes_the_files_of_the_command(files, command):
    command("voxwarp", "register", "--inverse", **files, stages="affine", out="c")
    voxwarp.register(**files, stages="affine", inverse=True, out="p")
    assert {path.name for path in Path("p").iterdir()} == {
        path.name for path in Path("c").iterdir()
    }
    assert Path("p/transform.nii.gz").read_bytes() == Path("c/transform.nii.gz").read_bytes()
    with pytest.raises(voxwarp.InputError, match="earlier results"):
        voxwarp.register(**files, out="p")


def test_each_kind_gives_the_same_transform(files):
    def as_each_kind(path):
        image = sitk.ReadImage(path)
        array = sitk.GetArrayFromImage(image).T
        direction = np.reshape(image.GetDirection(), (3, 3))
        lps = nibabel.affines.from_matvec(direction * image.GetSpacing(), image.GetOrigin())
        return (
            image,
            ants.from_numpy(array, image.GetOrigin(), image.GetSpacing(), direction),
            nibabel.Nifti1Image(array, np.diag([-1, -1, 1, 1]) @ lps),
        )

    pairs = zip(as_each_kind(files["fixed"]), as_each_kind(files["moving"]), strict=True)
    first, *others = (voxwarp.register(*pair).transform.apply_points(POINTS) for pair in pairs)
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("kind", READERS)
def test_each_kind_comes_back_on_the_fixed_grid(files, result, kind):
    images = {name: READERS[kind](str(path)) for name, path in files.items()}
    warped = result.transform.apply(images["moving"])
    assert type(warped) is type(images["moving"])
    WRITERS[kind](warped, "w.nii.gz")
    assert nibabel.load("w.nii.gz").affine == pytest.approx(
        nibabel.load(files["fixed"]).affine, abs=1e-4
    )
    assert voxels("w.nii.gz") == pytest.approx(
        result.transform.apply(files["moving"]).array, abs=0.1
    )


@pytest.mark.parametrize("kind", READERS)
def test_slices_stay_two_dimensional(files, kind):
    plane = voxels(files["fixed"])[:, :, 9]
    for name, array in (("f.nii", plane), ("m.nii", np.roll(plane, 2, 0))):
        nibabel.Nifti1Image(array, np.diag([2, 3, 1, 1])).to_filename(name)
    fixed, moving = READERS[kind]("f.nii"), READERS[kind]("m.nii")
    transform = voxwarp.register(fixed, moving, stages="rigid").transform
    assert transform.apply_points([[-30, -40]])[0] == pytest.approx([-34, -40], abs=0.1)
    assert transform.to_sitk().GetDimension() == 2
    WRITERS[kind](transform.apply(moving), "w.nii")
    assert voxels("w.nii").shape == plane.shape
    assert np.abs(voxels("w.nii") - plane).mean() < 5


def test_simpleitk_agrees_on_points_and_images(files, result):
    fixed, moving = sitk.ReadImage(files["fixed"]), sitk.ReadImage(files["moving"])
    for transform in (result.transform, result.linear):
        theirs = transform.to_sitk()
        expected = np.array([theirs.TransformPoint(point) for point in POINTS])
        assert transform.apply_points(POINTS) == pytest.approx(expected, abs=1e-4)
        difference = sitk.Resample(moving, fixed, theirs) - transform.apply(moving)
        assert np.abs(sitk.GetArrayFromImage(difference)).max() < 0.05


def test_chains_invert_and_survive_a_file(result):
    transform = result.transform
    shift = np.eye(4)
    shift[:3, 3] = [1, -2, 3]
    transform.then(voxwarp.Transform.from_matrix(shift)).save("both.nrrd")
    moved = voxwarp.Transform.load("both.nrrd").apply_points(POINTS)
    assert moved == pytest.approx(transform.apply_points(POINTS) + shift[:3, 3], abs=1e-4)
    assert transform.then(transform.inverse()).apply_points(POINTS) == pytest.approx(
        POINTS, abs=0.01
    )


def test_channels_large_ids_and_units_survive():
    identity = voxwarp.Transform.from_matrix(np.eye(4))
    ids = np.random.default_rng(1).choice([0, 7, 2**40 + 1, 2**40 + 2], (5, 4, 3))
    label = voxwarp.Image(ids, np.eye(4))
    assert np.array_equal(identity.apply(label, "nearest", reference=label), ids)
    label.save("ids.nii")
    assert np.array_equal(voxwarp.Image.load("ids.nii", label=True), ids)
    values = np.random.default_rng(2).random((5, 4, 3, 2), "f4")
    series = nibabel.Nifti1Image(values, np.diag([1000, 1000, 1000, 1]))
    series.header.set_xyzt_units("micron", "sec")
    series.header["pixdim"][4] = 2.5
    warped = identity.apply(series, reference=label)
    assert np.array_equal(warped.dataobj, values)
    assert warped.header.get_zooms() == (1, 1, 1, 2.5)
    for vectors, to_array in (
        (sitk.GetImageFromArray(values, isVector=True), sitk.GetArrayFromImage),
        (ants.from_numpy(values, has_components=True), ants.ANTsImage.numpy),
    ):
        assert np.array_equal(to_array(identity.apply(vectors, reference=vectors)), values)


def test_points_score_a_result(files, result):
    carried = result.transform.apply_points(POINTS) + np.array([0, 3, 4])
    points = {"fixed_points": POINTS * [-1, -1, 1], "moving_points": carried * [-1, -1, 1]}
    found = voxwarp.register(**files, **points, points_space="ras")
    assert found.mean("tre_mm") == pytest.approx(5, abs=1e-3)


def image(array):
    return voxwarp.Image(array, np.eye(4))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fixed": np.ones((9, 9, 9))}, "where its voxels lie"),
        ({"fixed": None}, "NoneType"),
        ({"fixed": "absent.nii"}, "absent.nii"),
        ({"fixed": os.fsdecode(b"\xff.nii")}, r"\.nii"),
        ({"fixed": image(np.full((9, 9, 9), np.nan))}, "729 values that are NaN"),
        ({"fixed": image(np.full((9, 9, 9), 1e300))}, "infinite"),
        ({"fixed": image(np.ones((9, 9, 9, 2)))}, "2 volumes"),
        ({"fixed": []}, "channels"),
        ({"fixed_label": image(np.full((9, 9, 9), 2.5))}, "not a label"),
        ({"fixed_mask": image(np.zeros((9, 9, 9)))}, "zero everywhere"),
        ({"fixed_points": np.ones((3, 4))}, "N×3"),
        ({"fixed_points": np.ones((3, 3))}, "3 points"),
        ({"stages": ["rigit"]}, "rigid"),
        ({"stages": []}, "stages"),
        ({"loss": "nmi"}, "nmi"),
        ({"config": {"register": {"stepz": 1}}}, "stepz"),
        ({"gpu": "x"}, "not the number of a GPU"),
        ({"num_workers": 1.5}, "whole number"),
        ({"inverse": True}, "out="),
        ({"fixed_labels": None}, "no keyword"),
    ],
)
def test_wrong_input_is_named(files, change, message):
    with pytest.raises(voxwarp.InputError, match=message):
        voxwarp.register(**{**files, **change})


@pytest.mark.parametrize(
    ("array", "affine"),
    [
        (np.ones(5), np.eye(4)),
        (np.ones((0, 2, 2)), np.eye(4)),
        (np.ones((2, 2, 2), complex), np.eye(4)),
        (np.ones((2, 2, 2)), np.eye(3)),
        (np.ones((2, 2, 2)), np.diag([1, 0, 1, 1])),
        (np.ones((2, 2, 2)), np.diag([1, np.nan, 1, 1])),
    ],
)
def test_a_wrong_image_is_a_value_error(array, affine):
    with pytest.raises(voxwarp.InputError) as caught:
        voxwarp.Image(array, affine)
    assert isinstance(caught.value, ValueError)


def test_a_failed_result_warns_and_does_not_raise(files):
    far = np.eye(4)
    far[0, 3] = 58
    with pytest.warns(voxwarp.VoxwarpWarning, match="has failed"):
        found = voxwarp.register(
            **files,
            initial=voxwarp.Transform.from_matrix(far),
            stages="rigid",
            set={"register.affine_steps": 0},
        )
    assert found.verdict == "failed: " + " and ".join(found.doubts)


def test_ctrl_c_stops_it_and_leaves_no_files(files):
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        voxwarp.register(
            **files, out="o", set={"register.steps": 10**8, "register.adaptive": False}
        )
    assert not Path("o").exists()


def test_a_terminal_gets_progress(files, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr("voxwarp._console.REDRAW_SECONDS", 0)
    voxwarp.register(**files)
    assert re.search(r"\roptimising at \d+x\d+x\d+: step 3/", capsys.readouterr().err)


def test_threads_work_at_once_and_agree(files, result):
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(voxwarp.register, **files) for _ in range(2)]
        turns = 0
        while not calls[0].done():
            time.sleep(0.001)
            turns += 1
    assert turns > 10
    for call in calls:
        assert np.array_equal(call.result().transform.jacobian(), result.transform.jacobian())


def test_memory_is_flat_over_500_calls(files):
    def resident_mb():
        gc.collect()
        return (
            int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
        )

    fixed, moving = (sitk.ReadImage(files[name]) for name in ("fixed", "moving"))
    quick = {"register": {"stages": ["deformable"], "steps": 2, "levels": 1, "detail_steps": 0}}
    sizes = []
    for _ in range(11):
        for _ in range(50):
            voxwarp.register(fixed, moving, config=quick, num_workers=1).transform.apply(moving)
        sizes.append(resident_mb())
    # One image that leaked in each call would come to 32 MB.
    assert sizes[-1] - sizes[0] < 8, sizes
