"""The backbones `unet` and `local` in PyTorch, after models/backbones/unet.cpp and encoder.cpp."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from config_keys import Keys
from torch import Tensor, nn
from torch.nn import functional
from torch_layers import channels_last, field_head, join_channels, max_pool, resize


class Normed(nn.Module):
    """A convolution and a batch norm, with Keras's first weights and constants."""

    def __init__(self, conv: nn.Conv3d | nn.ConvTranspose3d) -> None:
        super().__init__()
        nn.init.xavier_uniform_(conv.weight)
        self.conv = conv
        self.norm = nn.BatchNorm3d(conv.out_channels, eps=1e-3, momentum=0.01)


class Unit(Normed):
    def __init__(self, inputs: int, outputs: int, window: int) -> None:
        super().__init__(nn.Conv3d(inputs, outputs, window, padding=window // 2, bias=False))

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        normed: Tensor = self.norm(self.conv(x))
        return (normed if residual is None else normed.add_(residual)).relu_()


class Down(Normed):
    def __init__(self, width: int) -> None:
        super().__init__(nn.Conv3d(width, width, 2, stride=2, bias=False))

    def forward(self, x: Tensor) -> Tensor:
        odd_i, odd_j, odd_k = (length % 2 for length in x.shape[2:])
        if odd_i or odd_j or odd_k:
            x = functional.pad(x, (0, odd_k, 0, odd_j, 0, odd_i))
        return torch.relu_(self.norm(self.conv(x)))


class Up(Normed):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(nn.ConvTranspose3d(inputs, outputs, 3, stride=2, bias=False))

    def forward(self, x: Tensor, extent: Sequence[int]) -> Tensor:
        x = self.conv(x)
        # Keras's "same" pads an even axis at its end, and an odd one on both sides.
        for axis, length in enumerate(extent, 2):
            x = x.narrow(axis, length % 2, length)
        # Batch norm is slow on a tensor with gaps.
        return torch.relu_(self.norm(channels_last(x)))


class ResidualStage(nn.Module):
    def __init__(self, inputs: int, outputs: int, window: int) -> None:
        super().__init__()
        self.first = Unit(inputs, outputs, window)
        self.second = Unit(outputs, outputs, window)
        self.third = Unit(outputs, outputs, window)

    def forward(self, x: Tensor) -> Tensor:
        first = self.first(x)
        third: Tensor = self.third(self.second(first), first)
        return third


@dataclass(frozen=True)
class UNetOptions:
    is_local: bool
    widths: list[int]
    extract_levels: list[int]
    pooling: bool
    concat_skip: bool


class UNet(nn.Module):
    def __init__(self, options: UNetOptions) -> None:
        super().__init__()
        self.options = options
        widths, depth = options.widths, len(options.widths) - 1
        self.encode = nn.ModuleList()
        for level, (inputs, width) in enumerate(pairwise([2, *widths])):
            stage = Unit if options.is_local and level == depth else ResidualStage
            self.encode.append(stage(inputs, width, 7 if options.is_local and level == 0 else 3))
        self.down = nn.ModuleList([] if options.pooling else map(Down, widths[:-1]))
        self.decoded_levels = list(reversed(range(min(options.extract_levels), depth)))
        self.up, self.decode = nn.ModuleList(), nn.ModuleList()
        for level in self.decoded_levels:
            width = widths[level]
            self.up.append(Up(widths[level + 1], width))
            self.decode.append(ResidualStage(2 * width if options.concat_skip else width, width, 3))
        self.heads = nn.ModuleList(field_head(widths[level]) for level in options.extract_levels)

    def forward(self, moving: Tensor, fixed: Tensor) -> Tensor:
        options = self.options
        features = [self.encode[0](join_channels(moving, fixed))]
        for level in range(1, len(self.encode)):
            down = max_pool if options.pooling else self.down[level - 1]
            features.append(self.encode[level](down(features[-1])))

        for level, up, stage in zip(self.decoded_levels, self.up, self.decode, strict=True):
            coarse, skip = features[level + 1], features[level]
            x = up(coarse, skip.shape[2:])
            if options.is_local:
                low, high = coarse.chunk(2, 1)
                x = x + resize(low + high, skip.shape[2:])
            features[level] = stage(join_channels(x, skip) if options.concat_skip else x + skip)

        fields: list[Tensor] = [
            resize(head(features[level]), fixed.shape[2:])
            for level, head in zip(options.extract_levels, self.heads, strict=True)
        ]
        return sum(fields[1:], fields[0]) / len(fields)


def read_unet(keys: Keys, is_local: bool) -> UNet:
    levels = keys.integers("extract_levels", [0, 1, 2, 3] if is_local else [0], least=0)
    depth = keys.integer("depth", max(levels) or 3, least=max(levels))
    first_width = keys.integer("num_channel_initial", 8, least=1)
    options = UNetOptions(
        is_local=is_local,
        widths=[first_width << level for level in range(depth + 1)],
        extract_levels=levels,
        pooling=keys.flag("pooling", True),
        concat_skip=keys.flag("concat_skip", False),
    )
    return UNet(options)
