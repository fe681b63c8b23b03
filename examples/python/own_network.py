"""Trains a small PyTorch network on a config's pairs, and scores it on the validation pairs.

usage: own_network.py CONFIG OUT_DIR EPOCHS [KEY=VALUE ..]
"""

import sys
from pathlib import Path
from statistics import fmean

import torch
import voxwarp
import voxwarp.torch as vt
from torch import Tensor, nn
from torch.utils.data import DataLoader


def block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv3d(inputs, outputs, 3, stride, padding=1)
    return nn.Sequential(convolution, nn.InstanceNorm3d(outputs, affine=True), nn.LeakyReLU(0.2))


def predict(network: nn.Module, moving: Tensor, fixed: Tensor) -> Tensor:
    coarse = network(torch.cat([moving, fixed], 1))
    velocity = nn.functional.interpolate(coarse, fixed.shape[2:], mode="trilinear")
    return vt.integrate(velocity, steps=3)


def main(config: str, out: str, epochs: str, *changes: str) -> None:
    torch.manual_seed(0)
    layers = [block(2, 16, 2), block(16, 32, 2), block(32, 32), block(32, 32), block(32, 32)]
    network = nn.Sequential(*layers, nn.Conv3d(32, 3, 3, padding=1))
    optimizer = torch.optim.Adam(network.parameters())
    pairs = vt.PairDataset(config, "train", set=changes)
    loader = DataLoader(pairs, batch_size=2, num_workers=1)
    for epoch in range(int(epochs)):
        pairs.set_epoch(epoch)
        optimizer.param_groups[0]["lr"] = 3e-3 * (1 - epoch / int(epochs))
        for batch in loader:
            ddf = predict(network, batch["moving"], batch["fixed"])
            loss = vt.dice(batch["fixed_label"], batch["moving_label"], ddf, squared=True)
            loss = loss + 0.1 * vt.lncc(batch["fixed"], vt.warp(batch["moving"], ddf), 5)
            optimizer.zero_grad()
            torch.autograd.backward((loss + 0.5 * vt.diffusion(ddf)).mean())
            optimizer.step()

    valid = vt.PairDataset(config, "valid", set=changes)
    dice = []
    for n, item in enumerate(valid):
        ddf = predict(network, item["moving"][None], item["fixed"][None])
        transform = valid.transform(n, ddf[0])
        transform.save(Path(out) / item["id"] / "transform.nii.gz")
        dice += [row["dice"] for row in voxwarp.score(transform, **valid.files(n)).metrics]
    print(f"Dice {fmean(dice):.4f} on {len(valid)} pairs")


if __name__ == "__main__":
    main(*sys.argv[1:])
