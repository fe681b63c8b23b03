"""Runs the commands of the README and the tutorial as they are written, and follows every link."""

import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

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
