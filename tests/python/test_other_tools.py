"""Images and files that other libraries make, and defaults that those users rely on."""

import resource
import subprocess
import sys
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
import SimpleITK
import voxwarp

SAMPLES = Path(nibabel.__file__).parent / "tests/data"
SHIFT = voxwarp.Transform.from_matrix(nibabel.affines.from_matvec(np.eye(3), [0.4, 0.7, 1.1]))


@pytest.mark.parametrize("name", ["example4d+orig.HEAD", "phantom_EPI_asc_CLEAR_2_1.PAR"])
def test_images_that_nibabel_only_reads_come_back_as_nifti(name):
    image = nibabel.load(SAMPLES / name)
    back = voxwarp.Transform.from_matrix(np.eye(4)).apply(image, reference=image)
    assert isinstance(back, nibabel.Nifti1Image)
    np.testing.assert_allclose(back.affine, image.affine, atol=1e-3)
    np.testing.assert_allclose(back.get_fdata(), image.get_fdata(), rtol=1e-5, atol=1e-2)


def test_apply_keeps_ids_fills_a_ct_with_air_and_keeps_the_world(files):
    label = nibabel.load(files["moving_label"])
    label.set_sform(label.affine, "mni")
    warped = SHIFT.apply(label, reference=label)
    assert set(np.unique(warped.dataobj)) == {0, 3, 8}
    assert warped.header["sform_code"] == 4

    scan = voxwarp.Image.load(files["moving"])
    ct = voxwarp.Image((scan.array - 1000).astype("i2"), scan.affine)
    far = voxwarp.Transform.from_matrix(nibabel.affines.from_matvec(np.eye(3), [0, 0, 900]))
    assert np.all(far.apply(ct, reference=ct).array == -1000)
    assert SHIFT.apply(ct, reference=ct).array.dtype == np.float32


@pytest.mark.parametrize(
    ("kind", "fixed", "parameters"),
    [
        ("Euler3D", [0, 0, 0], [0.1, 0.2, 0.3]),
        ("DisplacementField", [4000, 4000, 200, 0, 0, 0, 1, 1, 1, *np.eye(3).ravel()], [0, 0, 0]),
    ],
)
def test_an_h5_with_too_few_parameters_is_refused(kind, fixed, parameters):
    with h5py.File("t.h5", "w") as file:
        group = file.create_group("TransformGroup/0")
        group["TransformType"] = [f"{kind}Transform_double_3_3"]
        group["TransformFixedParameters"] = np.float64(fixed)
        group["TransformParameters"] = np.float64(parameters)
    with pytest.raises(voxwarp.InputError, match="3 parameters"):
        voxwarp.Transform.load("t.h5")


def test_an_h5_opens_in_itk_and_a_full_disk_is_an_error():
    SHIFT.save("t.h5")
    assert SimpleITK.ReadTransform("t.h5").TransformPoint((0, 0, 0)) == (0.4, 0.7, 1.1)
    done = subprocess.run(
        [Path(sys.executable).with_name("voxwarp"), "transform", "t.h5", "--out", "full.h5"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024)),
        capture_output=True,
    )
    assert done.returncode == 1
    assert not Path("full.h5").exists()


def test_big_endian_dicom_of_32_bits_is_refused():
    def element(group, number, kind, value):
        size = b"\0\0" + len(value).to_bytes(4) if kind == b"OW" else len(value).to_bytes(2)
        return group.to_bytes(2) + number.to_bytes(2) + kind + size + value

    meta = b"\2\0\x10\0UI\x14\0" + b"1.2.840.10008.1.2.2\0"
    sizes = {0x10: 2, 0x11: 2, 0x100: 32, 0x101: 32}
    body = b"".join(element(0x28, tag, b"US", size.to_bytes(2)) for tag, size in sizes.items())
    pixels = element(0x7FE0, 0x10, b"OW", bytes(16))
    Path("dose.dcm").write_bytes(bytes(128) + b"DICM" + meta + body + pixels)
    with pytest.raises(voxwarp.InputError, match="little-endian"):
        voxwarp.Image.load("dose.dcm")
