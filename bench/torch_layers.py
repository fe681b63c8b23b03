"""What the networks of the PyTorch peer share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

LEAK = 0.2


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last_3d)


def join_channels(first: Tensor, second: Tensor) -> Tensor:
    return channels_last(torch.cat([first, second], 1))


def max_pool(x: Tensor) -> Tensor:
    return functional.max_pool3d(x, 2, ceil_mode=True)


def resize(x: Tensor, extent: Sequence[int]) -> Tensor:
    if x.shape[2:] != extent:
        x = functional.interpolate(x, extent, mode="trilinear")
    return x


def resize_field(field: Tensor, extent: Sequence[int]) -> Tensor:
    """Also converts the values to voxels of the new grid."""
    components = [field[:, axis] * (extent[axis] / field.shape[2 + axis]) for axis in range(3)]
    return resize(torch.stack(components, 1), extent)


def field_head(inputs: int) -> nn.Conv3d:
    """It starts at zero, so that the first field is the identity."""
    head = nn.Conv3d(inputs, 3, 3, padding=1)
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    return head
