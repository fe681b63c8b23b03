#!/usr/bin/env python3
"""Times voxwarp.torch beside plain PyTorch on the CPU, forward and backward together, and prints
the table of docs/performance.md. Run it on an idle machine, with the package installed."""

import argparse
import importlib
import json
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch

SHAPE = (160, 192, 224)


def resident_mb(key: str) -> float:
    return int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def arguments_of(name: str) -> list[torch.Tensor]:
    """The last one gets the gradient."""
    torch.manual_seed(0)
    image = torch.rand(1, 1, *SHAPE)
    field = torch.nn.functional.interpolate(4 * torch.randn(1, 3, 8, 8, 8), SHAPE, mode="trilinear")
    chosen = {"warp": [image, field], "integrate": [field], "lncc": [image, torch.rand_like(image)]}
    chosen[name][-1].requires_grad_()
    return chosen[name]


def measure(module: str, name: str) -> tuple[float, float]:
    """The seconds of the second pass, and the most memory beyond the inputs."""
    function = getattr(importlib.import_module(module), name)
    arguments = arguments_of(name)
    # A small call loads whatever a first one does.
    small = function(*(one[..., :16, :16, :16] for one in arguments))
    torch.autograd.grad(small, arguments[-1], torch.ones_like(small))
    upstream = torch.rand_like(arguments[0]) if name != "lncc" else torch.ones(1)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_mb("VmRSS")
    for _ in range(2):
        start = time.perf_counter()
        torch.autograd.grad(function(*arguments), arguments[-1], upstream)
    return time.perf_counter() - start, resident_mb("VmHWM") - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", default="plain_operators", help="the module to compare with")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        print(json.dumps(measure(*options.one)))
        return
    print("| operator | PyTorch, s | voxwarp, s | speed-up | PyTorch, MB | voxwarp, MB |")
    print("|---|---|---|---|---|---|")
    for name in ("warp", "integrate", "lncc"):
        runs = [
            json.loads(subprocess.check_output([sys.executable, __file__, "--one", module, name]))
            for module in [options.peer, "voxwarp.torch"] * options.rounds
        ]
        (theirs, their_mb), (ours, our_mb) = (
            map(statistics.median, zip(*runs[side::2], strict=True)) for side in (0, 1)
        )
        times = f"{theirs:.2f} | {ours:.2f} | {theirs / ours:.1f}×"
        print(f"| `{name}` | {times} | {their_mb:.0f} | {our_mb:.0f} |", flush=True)


if __name__ == "__main__":
    main()
