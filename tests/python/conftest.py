import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest


def oblique(shape, spacing, angle):
    cos, sin = np.cos(angle), np.sin(angle)
    about_z = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    about_x = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
    affine = np.eye(4)
    affine[:3, :3] = about_z @ about_x * spacing
    affine[:3, 3] = [3, -7, 11] - affine[:3, :3] @ np.array(shape) / 2
    return affine


def write_scan(folder, name, shape, affine, bend):
    """A textured ellipsoid with two labels, pushed aside by up to `bend` millimetres."""
    at = nibabel.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1)) - [3, -7, 11]
    at = at + bend * np.cos(at[..., [1, 2, 0]] / 25)
    radius = np.linalg.norm(at / [22, 18, 15], axis=-1)
    image = (radius < 1) * (600 + 120 * np.sin(at / [3, 4, 3.5]).sum(-1) + 4 * at[..., 0])
    label = (radius < 0.7) * np.where(at[..., 0] > 0, 3, 8)
    for suffix, array in (("", image.astype("f4")), ("_label", label.astype("i2"))):
        volume = nibabel.Nifti1Image(array, affine)
        volume.set_qform(affine, 1)
        volume.to_filename(folder / f"{name}{suffix}.nii.gz")


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """The keywords of an oblique pair, whose grids differ in size and handedness."""
    folder = tmp_path_factory.mktemp("scans")
    write_scan(folder, "fixed", (31, 27, 19), oblique((31, 27, 19), [2, 2, 2.5], 0.3), 0)
    write_scan(folder, "moving", (27, 29, 21), oblique((27, 29, 21), [-2.2, 2, 2.2], -0.2), 2)
    names = ("fixed", "moving", "fixed_label", "moving_label")
    return {name: folder / f"{name}.nii.gz" for name in names}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def command():
    """Runs one of the wheel's commands, with keywords as its flags."""

    def run(program, *words, statuses=(0,), **flags):
        words += tuple(word for name, value in flags.items() for word in (f"--{name}", value))
        path = Path(sys.executable).with_name(program)
        done = subprocess.run([path, *map(str, words)], capture_output=True, text=True)
        assert done.returncode in statuses, done.stderr
        return done.stdout

    return run
