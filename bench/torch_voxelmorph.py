"""The backbone `voxelmorph` in PyTorch, after models/backbones/voxelmorph.cpp."""

from itertools import pairwise

from config_keys import Keys
from torch import Tensor, nn
from torch.nn import functional
from torch_layers import LEAK, field_head, join_channels, max_pool


def layer(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv3d(inputs, outputs, 3, padding=1), nn.LeakyReLU(LEAK, inplace=True))


class VoxelMorph(nn.Module):
    def __init__(self, encoder: list[int], decoder: list[int]) -> None:
        super().__init__()
        self.encode = nn.ModuleList(layer(*widths) for widths in pairwise([2, *encoder]))
        self.decode = nn.ModuleList()
        inputs, skip_widths = encoder[-1], list(encoder)
        for width in decoder:
            self.decode.append(layer(inputs, width))
            inputs = width + (skip_widths.pop() if skip_widths else 0)
        self.head = field_head(inputs)

    def forward(self, moving: Tensor, fixed: Tensor) -> Tensor:
        x = join_channels(moving, fixed)
        skips = []
        for encode in self.encode:
            x = encode(x)
            skips.append(x)
            x = max_pool(x)
        for decode in self.decode:
            x = decode(x)
            if skips:
                skip = skips.pop()
                x = join_channels(functional.interpolate(x, skip.shape[2:], mode="nearest"), skip)
        field: Tensor = self.head(x)
        return field


def read_voxelmorph(keys: Keys) -> VoxelMorph:
    encoder = keys.integers("encoder", [16, 32, 32, 32], least=1)
    decoder = keys.integers("decoder", [32, 32, 32, 32, 32, 16, 16], least=1)
    if len(decoder) < len(encoder):
        keys.reject("decoder", "at least as many layers as the encoder has")
    return VoxelMorph(encoder, decoder)
