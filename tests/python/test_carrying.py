"""Meshes, vectors and tensors through a known turn, read and written by nibabel."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import voxwarp
from conftest import oblique
from nibabel import freesurfer, gifti

FLIP = np.diag([-1.0, -1, 1])
VERTICES = np.array([[0, 0, 0], [9, 0, 1], [0, 8, 2], [1, 2, 7]], "f4") + np.float32([3, -7, 11])
TRIANGLES = np.array([[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]], "i4")
CENTRE = np.array([5.0, -20, 12])
FOOTER = {
    "head": [2, 0, 20],
    "valid": "1  # volume info valid",
    "filename": "orig.mgz",
    "volume": [256, 256, 256],
    "voxelsize": [1, 1, 1],
    "xras": [-1, 0, 0],
    "yras": [0, 0, -1],
    "zras": [0, 1, 0],
    "cras": CENTRE,
}


@pytest.fixture
def turn():
    """From fixed to moving LPS points, in turn.tfm."""
    transform = sitk.Euler3DTransform((-3, 7, 11), 0.3, -0.5, 0.4, (1, 2, -1))
    sitk.WriteTransform(transform, "turn.tfm")
    return transform


def write_mesh(name):
    if name.endswith(".gii"):
        arrays = [
            gifti.GiftiDataArray(VERTICES, "pointset"),
            gifti.GiftiDataArray(TRIANGLES, "triangle"),
        ]
        gifti.GiftiImage(darrays=arrays).to_filename(name)
    elif name.endswith(".vtk"):
        lines = [
            "# vtk DataFile Version 3.0",
            "mesh",
            "ASCII",
            "DATASET POLYDATA",
            "POINTS 4 float",
        ]
        lines += [" ".join(map(str, vertex)) for vertex in VERTICES @ FLIP]
        lines += ["POLYGONS 4 16", *("3 " + " ".join(map(str, corners)) for corners in TRIANGLES)]
        Path(name).write_text("\n".join(lines) + "\n")
    else:
        freesurfer.write_geometry(name, VERTICES - CENTRE, TRIANGLES, volume_info=FOOTER)


def read_mesh(name):
    """In RAS."""
    if name.endswith(".gii"):
        return nibabel.load(name).agg_data(("pointset", "triangle"))
    if name.endswith(".vtk"):
        words = Path(name).read_text().split()
        points, polygons = words.index("POINTS") + 3, words.index("POLYGONS") + 3
        vertices = np.array(words[points : points + 12], float).reshape(4, 3) @ FLIP
        return vertices, np.array(words[polygons : polygons + 16], int).reshape(4, 4)[:, 1:]
    vertices, triangles, footer = freesurfer.read_geometry(name, read_metadata=True)
    return vertices + footer["cras"], triangles


@pytest.mark.parametrize("out", ["out.surf.gii", "out.vtk", "out.white"])
@pytest.mark.parametrize("name", ["lh.surf.gii", "lh.vtk", "lh.white"])
def test_a_mesh_goes_the_way_of_points(turn, name, out):
    write_mesh(name)
    voxwarp.warp(mesh=name, transform="turn.tfm", out=out)
    vertices, triangles = read_mesh(out)
    back = np.array([turn.TransformPoint(point.tolist()) for point in vertices @ FLIP]) @ FLIP
    assert np.abs(back - VERTICES).max() < 1e-3
    assert np.array_equal(triangles, TRIANGLES)


@pytest.mark.parametrize("name", ["lh.surf.gii", "lh.vtk", "lh.white"])
def test_a_mesh_that_is_cut_short_is_refused(turn, name):
    write_mesh(name)
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: len(whole) * 2 // (7 if name == "lh.white" else 4)])
    with pytest.raises(voxwarp.InputError, match=name):
        voxwarp.warp(mesh=name, transform="turn.tfm", out="out.gii")
    assert not Path("out.gii").exists()


def test_a_vtk_mesh_that_ends_among_its_triangles_is_refused(turn):
    write_mesh("lh.vtk")
    Path("lh.vtk").write_text(Path("lh.vtk").read_text()[:-6])
    with pytest.raises(voxwarp.InputError, match=r"lh\.vtk"):
        voxwarp.warp(mesh="lh.vtk", transform="turn.tfm", out="out.gii")


def axes_in_ras(axes, affine):
    if axes in ("ras", "lps"):
        return np.eye(3) if axes == "ras" else FLIP
    own = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return own * [-1, 1, 1] if axes == "fsl" and np.linalg.det(own) > 0 else own


@pytest.mark.parametrize("handedness", [1, -1])
@pytest.mark.parametrize(
    ("axes", "order"),
    [
        ("fsl", ([0, 0, 0, 1, 1, 2], [0, 1, 2, 1, 2, 2])),
        ("voxel", ([0, 0, 1, 0, 1, 2], [0, 1, 1, 2, 2, 2])),
        ("ras", ([0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2])),
    ],
)
def test_tensors_and_vectors_turn_with_the_tissue(files, turn, handedness, axes, order):
    shape = (15, 13, 11)
    affine = oblique(shape, [2 * handedness, 2.5, 3], -0.4)
    fibre = np.array([1, 2, -2]) / 3
    along = axes_in_ras(axes, affine).T @ fibre
    tensor = 3e-4 * np.eye(3) + 1e-3 * np.outer(along, along)
    for kind, values in (("tensor", tensor[order]), ("vector", along)):
        volume = np.broadcast_to(values, (*shape, len(values))).astype("f4")
        nibabel.Nifti1Image(volume, affine).to_filename(f"{kind}.nii")
    options = {"transform": "turn.tfm", "reference": files["fixed"]}
    voxwarp.warp("tensor.nii", kind="tensor", out="t.nii", **options)
    voxwarp.warp("vector.nii", kind="vector", axes=axes, out="v.nii", **options)

    to_moving = FLIP @ np.reshape(turn.GetMatrix(), (3, 3)) @ FLIP
    expected = axes_in_ras(axes, nibabel.load("t.nii").affine).T @ to_moving.T @ fibre
    found = np.zeros((3, 3))
    found[order] = nibabel.load("t.nii").dataobj[15, 13, 9]
    sizes, directions = np.linalg.eigh(found, "U")
    assert sizes == pytest.approx([3e-4, 3e-4, 13e-4], rel=1e-4)
    assert abs(directions[:, 2] @ expected) > np.cos(np.radians(0.05))
    assert nibabel.load("v.nii").dataobj[15, 13, 9] == pytest.approx(expected, abs=1e-4)
    voxwarp.warp("tensor.nii", kind="tensor", out="t.nrrd", **options)
    assert b"kinds: 3D-symmetric-matrix" in Path("t.nrrd").read_bytes()
    sitk.WriteTransform(sitk.Euler3DTransform(), "still.tfm")
    voxwarp.warp("t.nrrd", kind="tensor", transform="still.tfm", reference="t.nii", out="u.nii")
    standard = nibabel.load("u.nii")
    assert standard.header.get_intent()[0] == "symmetric matrix"
    along = axes_in_ras("voxel", standard.affine).T @ to_moving.T @ fibre
    tensor = 3e-4 * np.eye(3) + 1e-3 * np.outer(along, along)
    assert standard.dataobj[15, 13, 9, 0] == pytest.approx(tensor[np.tril_indices(3)], abs=1e-7)

    with pytest.raises(voxwarp.InputError, match="--axes"):
        voxwarp.warp("vector.nii", kind="vector", out="w.nii", **options)


def test_dicom_is_not_written(files, turn):
    with pytest.raises(voxwarp.InputError, match="DICOM"):
        voxwarp.warp(files["moving"], transform="turn.tfm", reference=files["fixed"], out="w.DCM")
