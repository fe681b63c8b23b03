"""Segmentations, change and series, against known truths, SimpleITK and nilearn."""

import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import voxwarp
from conftest import oblique, write_scan
from nilearn.interfaces.fmriprep import load_confounds

MIDDLE = np.array([3, -7, 11])


def values_of(path):
    return np.asarray(nibabel.load(path).dataobj)


def test_segment_labels_a_scan_as_the_command_does(files, command):
    for kind in ("images", "labels"):
        Path("atlases", kind).mkdir(parents=True)
    shutil.copy(files["moving"], "atlases/images/a.nii.gz")
    shutil.copy(files["moving_label"], "atlases/labels/a.nii.gz")
    shutil.copy(files["fixed"], "-scan.nii.gz")
    Path("names.txt").write_text("3 right 0 0 0 0\n8 left 0 0 0 0\n")
    study = voxwarp.segment("-scan.nii.gz", "atlases", out="ours", names="names.txt", gpu="")
    command("voxwarp", "segment", image=files["fixed"], atlases="atlases", out="theirs", gpu="")

    label = values_of("theirs/fixed/label.nii.gz")
    assert np.array_equal(values_of(next(study.folder.glob("*/label.nii.gz"))), label)
    truth = values_of(files["fixed_label"])
    assert (label == truth)[label + truth > 0].mean() > 0.8
    rows = study.table("volumes.csv")
    assert [(row["label"], row["name"]) for row in rows] == [(3, "right"), (8, "left")]
    assert rows[0]["volume_mm3"] == pytest.approx(10 * (label == 3).sum())
    assert study.table("metrics.csv")[0]["verdict"] == "ok"


def test_a_job_raises_what_the_command_says(files):
    with pytest.raises(voxwarp.InputError, match=r"nowhere is not a folder\n  --atlases takes"):
        voxwarp.segment(files["fixed"], "nowhere", out="out")
    with pytest.raises(voxwarp.InputError, match="unknown flag --stage"):
        voxwarp.segment(files["fixed"], ".", out="out", stage="rigid")
    with pytest.raises(voxwarp.InputError, match="where a path is expected"):
        voxwarp.template([nibabel.load(files["fixed"])], out="out")


def write_visit(name, shrink, angle):
    """A textured ball whose core, of radius 9 mm, has lost that share of its volume."""
    shape = (37, 35, 33)
    affine = oblique(shape, [1.5, 1.5, 1.6], angle)
    at = nibabel.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1)) - MIDDLE
    within = np.clip((19 - np.linalg.norm(at, axis=-1, keepdims=True)) / 7, 0, 1)
    at = at * (1 + within * ((1 - shrink) ** (-1 / 3) - 1))
    radius = np.linalg.norm(at, axis=-1)
    texture = np.sin(at / [2, 2.3, 1.8]).sum(-1) + np.cos(radius / 1.5)
    image = np.clip((23 - radius) / 2, 0, 1) * (600 + 100 * texture)
    nibabel.Nifti1Image(image.astype("f4"), affine).to_filename(f"{name}.nii")
    nibabel.Nifti1Image((radius < 9).astype("u1"), affine).to_filename(f"{name}_label.nii")


def test_a_template_of_two_visits_finds_their_change_in_either_order():
    write_visit("first", 0, 0.2)
    write_visit("second", 0.03, -0.1)
    options = {"save": "log_jacobian", "gpu": ""}
    visits, labels = ["first.nii", "second.nii"], ["first_label.nii", None]
    study = voxwarp.template(visits, labels=labels, out="forth", **options)
    volumes = {row["image"]: row["volume_mm3"] for row in study.table("volumes.csv")}
    assert volumes["second"] / volumes["first"] == pytest.approx(0.97, abs=0.01)

    voxwarp.template(visits[::-1], labels=labels[::-1], out="back", **options)
    for name in ("template.nii.gz", "first/log_jacobian.nii.gz", "second/transform.nii.gz"):
        assert Path("forth", name).read_bytes() == Path("back", name).read_bytes()
    core = values_of("forth/template_label.nii.gz") > 0
    first, second = (values_of(f"forth/{visit}/log_jacobian.nii.gz") for visit in volumes)
    assert second[core].mean() - first[core].mean() == pytest.approx(np.log(0.97), abs=0.015)

    written = Path("back/template.nii.gz").stat().st_mtime_ns
    voxwarp.template(visits, labels=labels, out="back", resume=True, **options)
    assert Path("back/template.nii.gz").stat().st_mtime_ns == written


def test_a_series_reaches_another_scan_in_one_interpolation(files):
    shape = (25, 23, 19)
    affine = oblique(shape, [2.5, 2.5, 3], 0.15)
    shifts = np.random.default_rng(1).uniform(-1, 1, (6, 3)) * [[0], [1], [1], [1], [1], [1]]
    frames = []
    for shift in shifts:
        seen = nibabel.affines.from_matvec(np.eye(3), -shift) @ affine
        write_scan(Path(), "frame", shape, seen, 0)
        frames.append(values_of("frame.nii.gz"))
    series = nibabel.Nifti1Image(np.stack(frames, -1), affine)
    series.header.set_xyzt_units("mm", "sec")
    series.header["pixdim"][4] = 2.5
    series.to_filename("bold.nii")
    study = voxwarp.correct_motion("bold.nii", out="motion", gpu="")
    found = [[row[f"trans_{axis}"] for axis in "xyz"] for row in study.table("confounds.tsv")]
    assert np.abs(found - shifts).max() < 0.25
    corrected = values_of("motion/corrected.nii.gz")
    assert np.allclose(values_of("motion/mean.nii.gz"), corrected.mean(-1), atol=1e-2)

    to_mean = sitk.Euler3DTransform((-3, 7, 11), 0.1, -0.05, 0.2, (1, 2, -1))
    sitk.WriteTransform(to_mean, "to_mean.tfm")
    name = "sub-1_task-a_space-T1w_desc-preproc_bold.nii.gz"
    voxwarp.warp(
        "bold.nii",
        motion=study,
        transform="to_mean.tfm",
        reference=files["fixed"],
        spacing="own",
        interpolation="linear",
        out=name,
    )
    assert nibabel.load(name).header.get_zooms() == pytest.approx((2.5, 2.5, 3, 2.5))
    ours, raw = sitk.ReadImage(name), sitk.ReadImage("bold.nii")
    for n in range(len(shifts)):
        motion = sitk.ReadTransform(f"motion/frame_{n:04}/affine.tfm")
        chain = sitk.CompositeTransform([motion, to_mean])
        theirs = sitk.Resample(raw[..., n], ours[..., n], chain)
        assert np.abs(sitk.GetArrayFromImage(ours[..., n] - theirs)).max() < 0.05

    shutil.copy("motion/confounds.tsv", "sub-1_task-a_desc-confounds_timeseries.tsv")
    confounds, _ = load_confounds(name, strategy=("motion", "global_signal"), motion="full")
    assert confounds.shape == (6, 25)
    assert np.isfinite(confounds.to_numpy()).all()
