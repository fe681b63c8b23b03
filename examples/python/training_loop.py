"""Trains a small PyTorch network to register made-up textures, with voxwarp's operators."""

import torch
import voxwarp.torch as vt
from torch import nn


def smooth_noise(channels: int, knots: int) -> torch.Tensor:
    noise = torch.randn(2, channels, knots, knots, knots)
    smooth: torch.Tensor = nn.functional.interpolate(noise, (24, 24, 24), mode="trilinear")
    return smooth


def main() -> None:
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv3d(2, 16, 3, stride=2, padding=1),
        nn.LeakyReLU(),
        nn.Conv3d(16, 16, 3, padding=1),
        nn.LeakyReLU(),
        nn.Conv3d(16, 3, 3, padding=1),
        nn.Upsample(scale_factor=2, mode="trilinear"),
    )
    optimizer = torch.optim.Adam(network.parameters(), 5e-3)
    for _ in range(200):
        moving = smooth_noise(1, 7)
        fixed = vt.warp(moving, smooth_noise(3, 2), "border")
        ddf = vt.integrate(network(torch.cat([moving, fixed], 1)), steps=4)
        warped = vt.warp(moving, ddf, "border")
        loss = vt.lncc(fixed, warped, kernel_size=5) + 0.2 * vt.diffusion(ddf)
        optimizer.zero_grad()
        torch.autograd.backward(loss.mean())
        optimizer.step()
    before, after = ((image - fixed).abs().mean() for image in (moving, warped))
    print(f"mean difference: {before:.4f} before, {after:.4f} after")


if __name__ == "__main__":
    main()
