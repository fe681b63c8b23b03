#!/usr/bin/env python3
"""Times training steps in PyTorch on made-up pairs, as `voxwarp bench` does for the same config,
and prints one line of JSON."""

import argparse
import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from config_keys import ConfigError
from plain_operators import integrate, warp
from torch import Tensor
from torch_workload import SMALLEST_SIDE, Workload, read_workload

# These three are as in `voxwarp bench`.
WARM_UP_STEPS = 2
LABELS = 2
MEGABYTE = 2**20

Objective = Callable[[Tensor, Tensor], Tensor]


def made_up_scans(batch_size: int, shape: list[int], device: torch.device) -> Tensor:
    """The first channel is the image, and the rest are the labels' masks: one warp moves all."""
    scans = torch.rand(batch_size, 1 + LABELS, *shape, device=device)
    scans[:, 1:].round_()
    return scans


def total_loss(workload: Workload, in_bfloat16: bool, moving: Tensor, fixed: Tensor) -> Tensor:
    with torch.autocast(fixed.device.type, dtype=torch.bfloat16, enabled=in_bfloat16):
        field = workload.network(moving[:, :1], fixed[:, :1])
    # The losses take differences and products along the axes, which suits channels first.
    ddf = field.float().contiguous()
    if workload.gives_velocity:
        ddf = integrate(ddf)
    warped = warp(moving, ddf)
    compared = {
        "image": [fixed[:, :1], warped[:, :1]],
        "label": [fixed[:, 1:], warped[:, 1:]],
        "regularization": [ddf],
    }
    losses = [term.weight * term.loss(*compared[term.kind]) for term in workload.terms]
    return torch.stack(losses).sum(0).mean()


def time_step(
    objective: Objective, optimizer: torch.optim.Optimizer, moving: Tensor, fixed: Tensor
) -> tuple[float, float]:
    """The seconds of a step, and the loss before it."""
    start = time.perf_counter()
    loss = objective(moving, fixed)
    torch.autograd.backward(loss)
    optimizer.step()
    optimizer.zero_grad()
    # Reading a value waits for all that a GPU has queued.
    value = loss.item()
    return time.perf_counter() - start, value


def peak_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved(device)
    # getrusage() would count the memory that the parent had when it started this process.
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(workload: Workload, options: argparse.Namespace) -> dict[str, object]:
    device, shape = torch.device(options.device), options.shape or workload.shape
    network = workload.network
    network.to(device=device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    optimizer = torch.optim.Adam(network.parameters(), workload.learning_rate, eps=1e-7, fused=True)
    objective: Objective = partial(total_loss, workload, options.bf16)
    if options.compile:
        objective = torch.compile(objective, dynamic=False)
    pair = [made_up_scans(workload.batch_size, shape, device) for _ in range(2)]
    steps = [time_step(objective, optimizer, *pair) for _ in range(WARM_UP_STEPS + options.steps)]
    seconds, losses = zip(*steps, strict=True)
    return {
        "seconds_per_step": round(statistics.median(seconds[WARM_UP_STEPS:]), 6),
        "peak_mb": round(peak_bytes(device) / MEGABYTE, 1),
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "shape": shape,
        "batch_size": workload.batch_size,
        "first_loss": round(losses[0], 6),
        "last_loss": round(losses[-1], 6),
        "torch": torch.__version__,
    }


def parse_options(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=Path, help="a config, such as one of bench/workloads/")
    parser.add_argument("--shape", type=int, nargs=3, metavar="N", help="replaces image_shape")
    parser.add_argument("--steps", type=int, default=10, help="how many steps are timed")
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    parser.add_argument("--bf16", action="store_true", help="run the network in bfloat16")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args(words)
    if options.steps < 1:
        parser.error("--steps must be at least 1")
    if options.shape and min(options.shape) < SMALLEST_SIDE:
        parser.error(f"each size of --shape must be at least {SMALLEST_SIDE}")
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("--device cuda: PyTorch finds no GPU")
    return options


def main() -> None:
    options = parse_options(sys.argv[1:])
    # Far bins of `gmi` underflow, and subnormal numbers would slow a CPU many times over.
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    try:
        workload = read_workload(options.workload)
    except ConfigError as error:
        sys.exit(f"error: {options.workload}: {error}")
    print(json.dumps(measure(workload, options)))


if __name__ == "__main__":
    main()
