"""The backbone `pyramid` in PyTorch, after models/backbones/pyramid.cpp."""

from itertools import pairwise

import torch
from config_keys import Keys
from plain_operators import compose, warp
from torch import Tensor, nn
from torch_layers import LEAK, channels_last, field_head, join_channels, resize, resize_field


def block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, 3, stride=stride, padding=1, bias=False),
        # An instance norm, which unlike InstanceNorm3d leaves the channels last.
        nn.GroupNorm(outputs, outputs),
        nn.LeakyReLU(LEAK, inplace=True),
    )


class Pyramid(nn.Module):
    """Every list of layers starts at the finest level."""

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.encode, self.project, self.fuse, self.update = (nn.ModuleList() for _ in range(4))
        for inputs, width in pairwise([1, *channels]):
            self.encode.append(nn.Sequential(block(inputs, width, stride=2), block(width, width)))
            self.update.append(
                nn.Sequential(block(2 * width, width), block(width, width), field_head(width))
            )
        for width, coarser_width in pairwise(channels):
            self.project.append(nn.Conv3d(coarser_width, width, 1))
            self.fuse.append(block(width, width))

    def features(self, x: Tensor) -> list[Tensor]:
        levels = []
        for encode in self.encode:
            x = encode(x)
            levels.append(x)
        for level in range(len(levels) - 2, -1, -1):
            context = resize(self.project[level](levels[level + 1]), levels[level].shape[2:])
            levels[level] = self.fuse[level](levels[level] + context)
        return levels

    def step(self, level: int, moving: Tensor, fixed: Tensor) -> Tensor:
        step: Tensor = self.update[level](join_channels(moving, fixed))
        return step.float()

    def forward(self, moving: Tensor, fixed: Tensor) -> Tensor:
        levels = self.features(channels_last(torch.cat([moving, fixed])))
        coarsest = len(levels) - 1
        field = self.step(coarsest, *levels[coarsest].chunk(2))
        for level in reversed(range(coarsest)):
            of_moving, of_fixed = levels[level].chunk(2)
            field = resize_field(field, of_fixed.shape[2:])
            # In bfloat16, positions on a large grid would be whole voxels off.
            warped = warp(of_moving.float(), field).to(of_fixed.dtype)
            field = compose(self.step(level, warped, of_fixed), field)
        return resize_field(field, fixed.shape[2:])


def read_pyramid(keys: Keys) -> Pyramid:
    if keys.integer("steps", least=0) != 0:
        keys.reject("steps", "0")
    return Pyramid(keys.integers("channels", [16, 32, 64], least=1))
