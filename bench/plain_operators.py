"""Warping and the losses as they are usually written in PyTorch: what voxwarp.torch is tested and
timed against. Volumes are [N, C, I, J, K], and fields are in voxels."""

import itertools

import torch
from torch import Tensor
from torch.nn import functional

AXES = (2, 3, 4)


def per_sample(values: Tensor) -> Tensor:
    return values.mean((1, *AXES))


def warp(volume: Tensor, ddf: Tensor, outside: str = "zeros") -> Tensor:
    positions = []
    for component, axis in reversed(list(enumerate(AXES))):
        indices = torch.arange(ddf.shape[axis], dtype=ddf.dtype, device=ddf.device)
        at = ddf[:, component] + indices.view(-1, *[1] * (4 - axis))
        positions.append(at * (2 / max(volume.shape[axis] - 1, 1)) - 1)
    grid = torch.stack(positions, -1)
    return functional.grid_sample(volume, grid, padding_mode=outside, align_corners=True)


def compose(first: Tensor, second: Tensor) -> Tensor:
    return first + warp(second, first, "border")


def integrate(velocity: Tensor, steps: int = 7) -> Tensor:
    field = velocity * 0.5**steps
    for _ in range(steps):
        field = compose(field, field)
    return field


def window_sums(volume: Tensor, size: int) -> Tensor:
    """With zeros beyond the volume. On a CPU, matrix products beat a convolution."""

    def band(length: int) -> Tensor:
        ones = volume.new_ones(length, length)
        return ones.triu(-(size // 2)).tril(size // 2)

    i, j, k = (band(volume.shape[axis]) for axis in AXES)
    return (i @ (j @ (volume @ k)).flatten(3)).view_as(volume)


def lncc(fixed: Tensor, warped: Tensor, kernel_size: int = 9) -> Tensor:
    sum_fixed, sum_warped = window_sums(fixed, kernel_size), window_sums(warped, kernel_size)

    def spread(products: Tensor, sums: Tensor) -> Tensor:
        return window_sums(products, kernel_size) - sums / kernel_size**3

    of_both = spread(fixed * warped, sum_fixed * sum_warped)
    of_fixed = spread(fixed.square(), sum_fixed.square()).relu()
    of_warped = spread(warped.square(), sum_warped.square()).relu()
    return -per_sample((of_both.square() + 1e-5) / (of_fixed * of_warped + 1e-5))


def gmi(fixed: Tensor, warped: Tensor, num_bins: int = 23) -> Tensor:
    def shares(image: Tensor) -> Tensor:
        in_bins = image.clamp(0, 1).flatten(1).unsqueeze(1) * (num_bins - 1)
        bins = torch.arange(num_bins, device=image.device).unsqueeze(1)
        return (-2 * (in_bins - bins).square()).softmax(1)

    joint = torch.einsum("nav,nbv->nab", shares(fixed), shares(warped)) / fixed[0].numel()
    apart = joint.sum(2, keepdim=True) * joint.sum(1, keepdim=True)
    return -(joint * ((joint + 1e-5) / (apart + 1e-5) + 1e-5).log()).sum((1, 2))


def mind(fixed: Tensor, warped: Tensor, dilation: int = 2) -> Tensor:
    """With patches of one voxel."""

    def descriptor(image: Tensor) -> Tensor:
        distances = []
        for axis in AXES:
            length = image.shape[axis] - dilation
            steps = (image.narrow(axis, dilation, length) - image.narrow(axis, 0, length)).square()
            edge = torch.zeros_like(image.narrow(axis, 0, dilation))
            distances += [torch.cat([steps, edge], axis), torch.cat([edge, steps], axis)]
        stack = torch.cat(distances, 1)
        return (-stack / (stack.mean(1, keepdim=True) + 1e-5)).exp()

    return per_sample((descriptor(fixed) - descriptor(warped)).square())


def slope(field: Tensor, axis: int) -> Tensor:
    return torch.gradient(field, dim=axis)[0]


def bending(ddf: Tensor) -> Tensor:
    squares = [slope(slope(ddf, a), b).square() for a, b in itertools.product(AXES, AXES)]
    return per_sample(torch.stack(squares).sum(0)[..., 2:-2, 2:-2, 2:-2])


def diffusion(ddf: Tensor) -> Tensor:
    return torch.stack([per_sample(ddf.diff(dim=axis).square()) for axis in AXES]).mean(0)
