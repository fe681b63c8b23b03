import re
import subprocess
import sys
import venv
from pathlib import Path

import nbclient
import nbformat
import pytest
import voxwarp

ROOT = Path(__file__).resolve().parents[2]
# What the manylinux standard lets a wheel take from the machine.
SYSTEM = r"(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|resolv|gcc_s|stdc\+\+|z|expat))\.so"


def python(code, *words, executable=sys.executable):
    done = subprocess.run([executable, "-c", code, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_carries_its_libraries():
    package = Path(voxwarp.__file__).parent
    listing = subprocess.check_output(
        ["ldd", package / "bin/voxwarp", *package.glob("*.so")], text=True
    )
    outside = [line for line in listing.splitlines() if "=>" in line and "voxwarp.libs" not in line]
    assert [line for line in outside if not re.search(SYSTEM, line)] == []


def test_carries_the_licence_of_each_library():
    site = Path(voxwarp.__file__).parents[1]
    (licences,) = site.glob("voxwarp-*.dist-info/licenses/bundled")
    owners = dict(line.split() for line in (licences / "INDEX").read_text().splitlines())
    libraries = [re.sub(r"-[0-9a-f]{8}\.", ".", one.name) for one in site.glob("voxwarp.libs/*")]
    assert libraries
    for library in libraries:
        assert (licences / owners[library]).stat().st_size > 0


def test_works_with_numpy_alone(files):
    venv.create("fresh", with_pip=True)
    subprocess.run(
        ["fresh/bin/pip", "install", "--quiet", *ROOT.glob("dist/voxwarp-*.whl")], check=True
    )
    code = "import sys, voxwarp; print(voxwarp.register(*sys.argv[1:], stages='rigid'))"
    assert "ok>" in python(code, files["fixed"], files["moving"], executable="fresh/bin/python")


@pytest.mark.parametrize(
    "order", ["voxwarp, ants, SimpleITK, torch", "torch, SimpleITK, ants, voxwarp"]
)
def test_lives_beside_other_libraries(files, order):
    code = f"""
import sys, {order}
path = sys.argv[1]
for suffix in (".nrrd", ".mha", ".nii"):
    voxwarp.Image.load(path).save("x" + suffix)
    SimpleITK.WriteImage(SimpleITK.ReadImage("x" + suffix), "y" + suffix)
    ants.image_write(ants.smooth_image(ants.image_read("y" + suffix), 1), "z" + suffix)
    transform = voxwarp.register(path, "z" + suffix, stages="rigid").transform
transform.save("t.h5")
SimpleITK.ReadTransform("t.h5")
torch.nn.Conv3d(2, 2, 3)(torch.ones(1, 2, 20, 20, 20)).sum().backward()
voxwarp.train("unpaired_labeled_ddf.yaml", max_epochs=1, set="train.backbone.name=global")
print(abs(transform.matrix[:3, 3]).max())
"""
    assert float(python(code, files["fixed"])) < 0.5


def test_the_commands_find_nvidias_wheels():
    program = Path(sys.executable).with_name("voxwarp")
    environment = {"PATH": "/usr/bin"}
    shown = subprocess.run(
        [program, "devices"], capture_output=True, text=True, env=environment
    ).stdout
    if "not in this build" in shown:
        pytest.skip("the wheel was built without CUDA")
    assert "site-packages/nvidia/nccl/lib" in shown


def test_the_notebook_runs_and_shows_pictures():
    notebook = nbformat.read(ROOT / "examples/python/notebook.ipynb", 4)
    nbclient.execute(notebook)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
    assert float(re.search(r"Dice (0\.\d+)", str(outputs))[1]) > 0.9
