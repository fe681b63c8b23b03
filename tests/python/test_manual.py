"""Runs the commands of the README, the tutorial and the recipes, and follows every link."""

import csv
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = Path(".cache/voxwarp/sample-data-1/unpaired/train")


def blocks_of(page):
    return re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(words, folder, environment):
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, (words, done.stderr)


def environment_with(*programs, **variables):
    path = os.pathsep.join([*map(str, programs), os.environ["PATH"]])
    return {**os.environ, "PATH": path, **variables}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A home folder as scripts/demo leaves it."""
    folder = tmp_path_factory.mktemp("home")
    assert blocks_of("README.md")[0] == ("sh", "scripts/demo\nscripts/test\n")
    # The second of those runs the other tests.
    assert "\nscripts/test\n" in (ROOT / ".ci/run").read_text()
    earlier = set(ROOT.glob("logs/demo-*"))
    # The compiler cache stays where it was.
    cache = subprocess.check_output(["ccache", "--get-config", "cache_dir"], text=True).strip()
    variables = {"XDG_CACHE_HOME": str(folder / ".cache"), "CCACHE_DIR": cache}
    run(["scripts/demo"], ROOT, environment_with(**variables))
    (demo,) = set(ROOT.glob("logs/demo-*")) - earlier
    assert (demo / "prediction/report.html").exists()
    shutil.rmtree(demo)
    return folder


def pip_settings():
    """With the compilers and flags of build/, the compiler cache has all but the bindings."""
    cache = (ROOT / "build/CMakeCache.txt").read_text()
    c, cxx = (
        re.search(rf"^CMAKE_{name}_COMPILER:\w+=(.*)", cache, re.M)[1] for name in ("C", "CXX")
    )
    return {
        "CC": c,
        "CXX": cxx,
        "VOXWARP_WARNINGS_AS_ERRORS": "ON",
        "SKBUILD_BUILD_DIR": "build-pip",
    }


def test_the_readme(home):
    shutil.copytree(home / SAMPLES, "scans")
    shutil.copy("scans/images/subject_00.nii.gz", "m.nii.gz")
    shutil.copy("scans/images/subject_01.nii.gz", "f.nii.gz")
    fresh = Path("fresh/bin").resolve()
    venv.create(fresh.parent, with_pip=True)
    for language, code in blocks_of("README.md")[1:]:
        if code.startswith("pip install"):
            run(["bash", "-ec", code], ROOT, environment_with(fresh, **pip_settings()))
        else:
            program = ["bash", "-e"] if language == "sh" else [fresh / "python"]
            run([*program, "-c", code], ".", environment_with(ROOT / "build/bin"))
    assert Path("predicted/transform.nii.gz").exists()
    assert Path("warped.nii.gz").read_bytes() == Path("result/warped_image.nii.gz").read_bytes()


def test_the_tutorial(home):
    environment = environment_with(Path(sys.executable).parent, HOME=str(home))
    for _, code in blocks_of("docs/tutorial.md"):
        run(["bash", "-ec", code], ".", environment)
    assert Path("carried.nii.gz").read_bytes() == Path("result/warped_label.nii.gz").read_bytes()


def recipes():
    """The text of each recipe, by its heading."""
    _, *parts = re.split(r"^## (.*)\n", (ROOT / "docs/recipes.md").read_text(), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def with_less_training(code):
    code = re.sub(r"--minutes \d+", "--minutes 0.15", code)
    return re.sub(r"(own_network.py \S+ \S+) \d+", r"\1 1 train.steps_per_epoch=8", code)


def rows_of(table):
    with Path(table).open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if table.endswith(".tsv") else ","))


def mean_of(table, column):
    return np.mean([float(row[column]) for row in rows_of(table)])


def voxels_of(file):
    return nibabel.load(file).get_fdata()


def dice_of(first, second):
    a, b = voxels_of(first), voxels_of(second)
    ids = np.unique(a[a > 0])
    return np.mean([2 * np.sum((a == n) & (b == n)) / np.sum([a == n, b == n]) for n in ids])


def save(file, voxels, affine):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    volume = nibabel.Nifti1Image(voxels.astype("f4"), affine)
    volume.header.set_xyzt_units("mm", "sec")
    volume.to_filename(file)


class Desk:
    """Lays sample data under the names that a recipe uses, and follows it."""

    def __init__(self, home):
        programs = home / "bin"
        programs.mkdir()
        # Slurm's two programs drop their own flags, and run the rest at once.
        drop_flags = 'while [ "${1#--}" != "$1" ]; do shift; done'
        for name, start in (("srun", "exec"), ("sbatch", "SLURM_CPUS_PER_TASK=2 exec bash")):
            (programs / name).write_text(f'#!/bin/bash\n{drop_flags}\n{start} "$@"\n')
            (programs / name).chmod(0o755)
        (home / "voxwarp").symlink_to(ROOT)
        self.environment = environment_with(
            programs,
            Path(sys.executable).parent,
            HOME=str(home),
            XDG_CACHE_HOME=str(home / ".cache"),
        )
        self.samples = home / SAMPLES
        # Reading the built-in scans writes them.
        self.run("voxwarp check --config unpaired_labeled_ddf.yaml", home)

    def run(self, code, folder="."):
        run(["bash", "-ec", code], folder, self.environment)

    def follow(self, heading):
        for code in re.findall(r"```sh\n(.*?)```", recipes()[heading], re.DOTALL):
            self.run(with_less_training(code))

    def write_table(self, name, heading):
        Path(name).write_text(re.search(r"```csv\n(.*?)```", recipes()[heading], re.DOTALL)[1])

    def phantom(self, number, kind="images"):
        return self.samples / kind / f"subject_{number:02}.nii.gz"

    def copy(self, number, file, kind="images"):
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(self.phantom(number, kind), file)

    def copy_labelled(self, folder, numbers, first=1):
        for kind in ("images", "labels"):
            for name, number in enumerate(numbers, first):
                self.copy(number, f"{folder}/{kind}/sub-{name:02}.nii.gz", kind)

    def lay_out_study(self):
        self.copy_labelled("scans", range(10))
        self.copy_labelled("test", (10, 11), first=21)
        self.write_table("test_pairs.csv", "Train on your scans")


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    return Desk(tmp_path_factory.mktemp("desk"))


def test_every_recipe_is_followed():
    followed = re.findall(r'^    desk.follow\("(.*)"\)', Path(__file__).read_text(), re.M)
    assert followed == list(recipes())


def test_recipe_for_training(desk):
    desk.lay_out_study()
    desk.follow("Train on your scans")
    assert "register" in [row["method"] for row in rows_of("logs/study/comparison.csv")]
    scores = "results/metrics.csv"
    assert mean_of(scores, "dice") > mean_of(scores, "dice_before") + 0.1


def test_recipe_for_fine_tuning(desk):
    desk.lay_out_study()
    desk.run(
        "voxwarp init builtin:unpaired/test > theirs.yaml\n"
        "train -c theirs.yaml -l theirs --set train.epochs=1 train.steps_per_epoch=5\n"
        "voxwarp export -k logs/theirs --out model.safetensors"
    )
    desk.follow("Fine-tune a colleague's model")
    assert "starting from the weights of" in Path("logs/tuned/log.txt").read_text()
    assert mean_of("after/metrics.csv", "dice") > mean_of("before/metrics.csv", "dice_before") + 0.1
    assert mean_of("after/metrics.csv", "novelty") < 1


def test_recipe_for_two_modalities(desk):
    desk.copy(0, "mr.nii.gz")
    desk.copy(0, "mr_organs.nii.gz", "labels")
    other = nibabel.load(desk.phantom(1))
    values = other.get_fdata()
    # What is bright in the MR is dark in the CT.
    save("ct.nii.gz", np.where(values > 100, 300 - values / 2, -1000), other.affine)
    desk.follow("Two modalities")
    truth = desk.phantom(1, "labels")
    assert dice_of(truth, "organs_on_ct.nii.gz") > dice_of(truth, "mr_organs.nii.gz") + 0.1
    assert voxels_of("mr_to_ct/error.nii.gz").shape == values.shape


def test_recipe_for_atlas_segmentation(desk):
    desk.copy_labelled("atlases", range(3))
    desk.copy(3, "new/sub-21.nii.gz")
    desk.write_table("names.csv", "Atlas segmentation")
    desk.follow("Atlas segmentation")
    assert dice_of(desk.phantom(3, "labels"), "segmented/sub-21/label.nii.gz") > 0.85
    first = rows_of("segmented/volumes.csv")[0]
    assert (first["image"], first["name"]) == ("sub-21", "Anterior hippocampus")
    voxels = np.sum(voxels_of("segmented/sub-21/label.nii.gz") == 1)
    assert float(first["volume_mm3"]) == pytest.approx(8 * voxels)


def test_recipe_for_morphometry(desk):
    for number, group in enumerate(("controls", "controls", "patients", "patients"), 1):
        desk.copy(number, f"{group}/sub-{number:02}.nii.gz")
    desk.follow("Morphometry")
    assert {row["verdict"] for row in rows_of("template/metrics.csv")} == {"ok"}
    mean = voxels_of("template/template.nii.gz")
    tissue = mean > 0.2 * mean.max()
    maps = np.stack([voxels_of(f"template/sub-0{n}/log_jacobian.nii.gz") for n in range(1, 5)])
    # The template has the mean shape, so the maps nearly cancel.
    assert np.abs(maps.mean(0))[tissue].mean() < 0.3 * np.abs(maps)[:, tissue].mean()


def test_recipe_for_change_over_time(desk):
    desk.copy(0, "baseline.nii.gz")
    desk.copy(0, "baseline_label.nii.gz", "labels")
    baseline = nibabel.load("baseline.nii.gz")
    shrunk = np.diag([0.97, 0.97, 0.97, 1]) @ baseline.affine
    save("year1.nii.gz", baseline.get_fdata(), shrunk)
    desk.follow("Change over time")
    volumes = {(row["image"], row["label"]): row for row in rows_of("change/volumes.csv")}
    for label in "1234":
        before, after = (float(volumes[at, label]["volume_mm3"]) for at in ("baseline", "year1"))
        assert after / before == pytest.approx(0.97**3, abs=0.01)
    # That change is all in the linear part.
    assert np.abs(voxels_of("change/year1/log_jacobian.nii.gz")).mean() < 0.01


def test_recipe_for_fmri(desk):
    desk.copy(0, "t1.nii.gz")
    desk.copy(1, "mni.nii.gz")
    t1 = nibabel.load("t1.nii.gz")
    # The head moves by a voxel of 2 mm and back, and lay 5 mm from where it did for the T1.
    frames = [np.roll(np.sqrt(t1.get_fdata()), shift, 0) for shift in (0, 0, 1, 0)]
    place = nibabel.affines.from_matvec(np.eye(3), [0, 4, -3]) @ t1.affine
    save("bold.nii.gz", np.stack(frames, -1), place)
    desk.follow("fMRI to a template")
    moved = [float(row["framewise_displacement"]) for row in rows_of("motion/confounds.tsv")[1:]]
    assert moved == pytest.approx([0, 2, 2], abs=0.3)
    expected = np.sqrt(voxels_of("t1_to_mni/warped_image.nii.gz")).ravel()
    for frame in np.moveaxis(voxels_of("bold_mni.nii.gz"), -1, 0):
        assert np.corrcoef(frame.ravel(), expected)[0, 1] > 0.98


def test_recipe_for_histology(desk):
    def stain(file, shift, colour):
        y, x = np.indices((112, 128)) - np.reshape(shift[::-1], (2, 1, 1))
        spots = np.random.default_rng(0).uniform((10, 10, 1.5), (118, 102, 4), (150, 3))
        nuclei = sum(np.exp(-((x - a) ** 2 + (y - b) ** 2) / size**2) for a, b, size in spots)
        density = (np.hypot((x - 64) / 50, (y - 56) / 42) < 1) * (0.3 + nuclei)
        pixels = 255 * np.exp(-density[..., None] * colour)
        sitk.WriteImage(sitk.GetImageFromArray(pixels.astype("u1"), isVector=True), file)

    stain("he.png", (0, 0), [0.3, 1.2, 0.5])
    stain("ihc.png", (6, -4), [0.5, 0.8, 1.4])
    desk.write_table("ihc_cells.csv", "Histology")
    desk.follow("Histology")
    assert sitk.GetArrayFromImage(sitk.ReadImage("ihc_on_he.png")).shape == (112, 128, 3)
    given, carried = (
        np.array([[float(row[axis]) for axis in "xy"] for row in rows_of(table)])
        for table in ("ihc_cells.csv", "cells_on_he.csv")
    )
    assert carried == pytest.approx(given - (6, -4), abs=0.3)


def test_recipe_for_pytorch(desk):
    desk.lay_out_study()
    desk.follow("Your own PyTorch network")
    (field,) = Path("fields").glob("*/transform.nii.gz")
    assert np.abs(voxels_of(field)).max() > 0


def test_recipe_for_a_cluster(desk):
    desk.lay_out_study()
    desk.follow("A cluster with sbatch")
    log = Path("logs/study/log.txt").read_text()
    assert "replica 0" in log
    assert "finished" in log
    assert Path("logs/study/save/best.safetensors").exists()


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}

    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                file,
                anchor,
            )
