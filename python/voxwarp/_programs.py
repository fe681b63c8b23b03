"""Starts the programs that the wheel carries."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

PACKAGE = Path(__file__).resolve().parent
PROGRAM = PACKAGE / "bin/voxwarp"


def nvidia_folders() -> list[Path]:
    """Where NVIDIA's own wheels have put cuDNN and NCCL."""
    folders = (Path(root, "nvidia", name, "lib") for root in sys.path for name in ("cudnn", "nccl"))
    return [folder.resolve() for folder in folders if folder.is_dir()]


def library_path() -> dict[str, str]:
    """The variable that lets the program find those, if there is anything to put in it."""
    folders = [os.environ.get("LD_LIBRARY_PATH", ""), *map(str, nvidia_folders())]
    return {"LD_LIBRARY_PATH": ":".join(filter(None, folders))} if any(folders) else {}


def main() -> NoReturn:
    """Replaces this process with the program, which takes its command from the name it ran as."""
    os.environ.update(library_path())
    # Python ignores it, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(PROGRAM, sys.argv)
