import json
from pathlib import Path

import nibabel
import numpy as np
import onnxruntime
import pytest
import voxwarp

DEEPREG = {"num_channel_initial": 2, "depth": 2}
NETWORKS = {
    "pyramid": {"backbone": {"name": "pyramid", "channels": [4, 6, 8], "steps": 2}},
    "full pyramid": {"backbone": {"name": "pyramid", "channels": [4, 8], "full_resolution": True}},
    "local": {"backbone": {"name": "local", "extract_levels": [0, 1, 2], **DEEPREG}},
    "unet": {"method": "dvf", "backbone": {"name": "unet", "concat_skip": True, **DEEPREG}},
    "splines": {
        "backbone": {
            "name": "unet",
            "pooling": False,
            "control_points": 3,
            "decode_kernel_sizes": 1,
            **DEEPREG,
        }
    },
    "global": {
        "backbone": {"name": "global", **DEEPREG},
        "optimizer": {"name": "Adam", "learning_rate": 1e-5},
    },
    "voxelmorph": {"backbone": {"name": "voxelmorph", "encoder": [4, 4], "decoder": [4, 4, 4]}},
}


def export(command, files, network, **dataset):
    Path("pairs.csv").write_text(f"fixed,moving\n{files['fixed']},{files['moving']}\n")
    train = {
        "loss": {"image": {"name": "ssd"}},
        "optimizer": {"name": "Adam", "learning_rate": 0.01},
        "preprocess": {"batch_size": 1},
        "epochs": 1,
        "steps_per_epoch": 8,
    }
    run = voxwarp.train(
        {"dataset": {"train": {"pairs": "pairs.csv"}, **dataset}, "train": train | network}
    )
    command("voxwarp", "export", ckpt_path=run.folder, out="model.onnx")
    return run, onnxruntime.InferenceSession("model.onnx")


@pytest.mark.filterwarnings("ignore::voxwarp.VoxwarpWarning")
@pytest.mark.parametrize("network", NETWORKS)
def test_onnxruntime_gives_the_field_of_predict(command, files, network):
    fixed, moving = nibabel.load(files["fixed"]), nibabel.load(files["moving"])
    shapes = {"fixed_image_shape": fixed.shape, "moving_image_shape": moving.shape}
    run, session = export(
        command, files, NETWORKS[network], type="paired", orientation="as_stored", **shapes
    )
    notes = json.loads(session.get_modelmeta().custom_metadata_map["preprocessing"])
    assert (tuple(notes["moving_shape"]), notes["intensity"]) == (moving.shape, "minmax")

    def scaled(image):
        values = image.get_fdata(dtype="f4")
        values = (values - values.min()) / np.ptp(values)
        return np.stack([values[::-1], values, 1 - values])[:, None]

    ddf = session.run(["ddf"], {"moving": scaled(moving), "fixed": scaled(fixed)})[0][1]
    at = np.indices(fixed.shape).reshape(3, -1).T
    to_lps = np.diag([-1, -1, 1, 1])
    transform = voxwarp.Model.load(run.folder).predict(fixed, moving, refine=0).transform
    carried = transform.apply_points(nibabel.affines.apply_affine(to_lps @ fixed.affine, at))
    expected = nibabel.affines.apply_affine(np.linalg.inv(to_lps @ moving.affine), carried) - at
    assert np.abs(expected).max() > 0.2
    assert np.abs(ddf.reshape(3, -1).T - expected).max() < 1e-3


@pytest.mark.filterwarnings("ignore::voxwarp.VoxwarpWarning")
def test_the_template_travels_with_the_model(command, files):
    placing = {"image_shape": [16, 12, 12], "fit": "crop_or_pad", "spacing": 4, "align": "template"}
    _, session = export(command, files, NETWORKS["pyramid"], type="unpaired", **placing)
    notes = {
        key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()
    }
    assert notes["preprocessing"]["spacing_mm"] == [4, 4, 4]
    assert "'template'" in notes["preprocessing"]["steps"][2]
    mean = np.reshape(notes["template"]["values"], notes["template"]["shape"])[0]
    middle = np.linalg.inv(notes["template"]["voxel_to_lps"])[:3, 3].round().astype(int)
    assert mean[tuple(middle)] > 0.2 > mean[0, 0, 0]
