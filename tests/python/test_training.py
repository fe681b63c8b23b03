import signal
from pathlib import Path

import pytest
import voxwarp

CONFIG = {
    "dataset": {
        "type": "unpaired",
        "image_shape": (12, 11, 9),
        "train": {"dir": "builtin:unpaired/valid"},
        "valid": {"dir": "builtin:unpaired/test"},
    },
    "train": {
        "backbone": {"name": "pyramid", "channels": [4, 8], "steps": 2},
        "loss": {"image": {"name": "lncc", "smooth_nr": 0}, "label": {"name": "dice"}},
        "optimizer": {"name": "Adam", "learning_rate": 1e-2},
        "preprocess": {"batch_size": 2},
        "epochs": 4,
    },
}


def weights(folder):
    return (Path(folder) / "save/latest.safetensors").read_bytes()


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return voxwarp.train(CONFIG, log_dir=tmp_path_factory.mktemp("logs"), exp_name="whole", gpu="")


@pytest.mark.filterwarnings("ignore::voxwarp.VoxwarpWarning")
def test_trains_and_predicts_the_bits_of_the_commands(whole, command, files):
    command("train", config=whole.folder / "config.yaml", exp_name="c", gpu="")
    assert weights("logs/c") == weights(whole.folder)
    assert "finished 4 epochs" in (whole.folder / "log.txt").read_text()
    model = voxwarp.Model.load(whole.folder)
    for refine in (0, 3):
        # Four steps of training need not make the scans correspond.
        command("predict", **files, ckpt_path="logs/c", refine=refine, out=refine, statuses=(0, 3))
        model.predict(**files, refine=refine).transform.save("t.nii.gz")
        assert Path("t.nii.gz").read_bytes() == Path(f"{refine}/transform.nii.gz").read_bytes()


def test_on_epoch_gets_what_the_table_holds():
    epochs = []
    run = voxwarp.train(CONFIG, max_epochs=2, on_epoch=epochs.append)
    assert [epoch["epoch"] for epoch in epochs] == [1, 2]
    losses = [epoch[split]["loss"] for epoch in epochs for split in ("train", "valid")]
    assert losses == pytest.approx([row["loss"] for row in run.metrics], rel=1e-5)


def fail(epoch):
    raise LookupError(epoch["epoch"])


def press_ctrl_c(_):
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(
    ("stop", "raised"), [(fail, LookupError), (press_ctrl_c, KeyboardInterrupt)]
)
def test_a_stopped_run_is_saved_and_resumes_to_the_same_bits(whole, stop, raised):
    with pytest.raises(raised):
        voxwarp.train(CONFIG, exp_name="a", gpu="", on_epoch=stop)
    assert "stopped" in Path("logs/a/log.txt").read_text()
    epochs = []
    run = voxwarp.train(exp_name="a", resume=True, gpu="", on_epoch=epochs.append)
    assert [epoch["epoch"] for epoch in epochs] == [2, 3, 4]
    assert weights(run.folder) == weights(whole.folder)


def test_wrong_input_is_named(whole):
    with pytest.raises(voxwarp.InputError, match="epochz"):
        voxwarp.train(CONFIG, set={"train.epochz": 1})
    with pytest.raises(voxwarp.InputError, match="whole"):
        voxwarp.train(CONFIG, log_dir=whole.folder.parent, exp_name="whole")
    with pytest.raises(voxwarp.InputError, match="absent"):
        voxwarp.Model.load("absent")
    with pytest.raises(voxwarp.RunError, match="training already"):
        voxwarp.train(CONFIG, on_epoch=lambda _: voxwarp.train(CONFIG, exp_name="inner"))
