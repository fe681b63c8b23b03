"""Warping and the losses as they are usually written in PyTorch: what voxwarp.torch is tested and
timed against, and what the peer trains with. Volumes are [N, C, I, J, K], and fields are in
voxels."""

import itertools
import math
from collections.abc import Sequence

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


def along_axes(volume: Tensor, matrices: Sequence[Tensor]) -> Tensor:
    """Applies a symmetric matrix along each axis. On a CPU, that beats a convolution."""
    i, j, k = matrices
    return (i @ (j @ (volume @ k)).flatten(3)).view_as(volume)


def window_sums(volume: Tensor, size: int) -> Tensor:
    """With zeros beyond the volume."""

    def band(length: int) -> Tensor:
        ones = volume.new_ones(length, length)
        return ones.triu(-(size // 2)).tril(size // 2)

    return along_axes(volume, [band(volume.shape[axis]) for axis in AXES])


def gaussian_band(length: int, sigma: float, like: Tensor) -> Tensor:
    """A blur out to 3 sigma, with zeros beyond the volume."""
    reach = int(3 * sigma)
    total = sum(math.exp(-0.5 * (offset / sigma) ** 2) for offset in range(-reach, reach + 1))
    at = torch.arange(length, dtype=like.dtype, device=like.device) / sigma
    return ((-0.5 * (at - at.unsqueeze(1)).square()).exp() / total).triu(-reach).tril(reach)


def lncc(fixed: Tensor, warped: Tensor, kernel_size: int = 9) -> Tensor:
    sum_fixed, sum_warped = window_sums(fixed, kernel_size), window_sums(warped, kernel_size)

    def spread(products: Tensor, sums: Tensor) -> Tensor:
        return window_sums(products, kernel_size) - sums / kernel_size**3

    of_both = spread(fixed * warped, sum_fixed * sum_warped)
    of_fixed = spread(fixed.square(), sum_fixed.square()).relu()
    of_warped = spread(warped.square(), sum_warped.square()).relu()
    return -per_sample(of_both.square() / (of_fixed * of_warped + 1e-5))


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


def dice(fixed: Tensor, warped: Tensor, scales: Sequence[float] = (0,)) -> Tensor:
    """Of masks with a channel for each label, as a mean over the labels and the blurs."""

    def score(sigma: float) -> Tensor:
        truth, guess = fixed, warped
        if sigma > 0:
            bands = [gaussian_band(fixed.shape[axis], sigma, fixed) for axis in AXES]
            truth, guess = along_axes(fixed, bands), along_axes(warped, bands)
        return (2 * (truth * guess).sum(AXES) + 1e-5) / (truth.sum(AXES) + guess.sum(AXES) + 1e-5)

    return -torch.stack([score(sigma) for sigma in scales]).mean((0, 2))


def rise(field: Tensor, axis: int) -> Tensor:
    """Twice the central difference, at the voxels that lie on no face."""

    def shifted(by: int) -> Tensor:
        i, j, k = (slice(1 + by * (a == axis), field.shape[a] - 1 + by * (a == axis)) for a in AXES)
        return field[..., i, j, k]

    return shifted(1) - shifted(-1)


def gradient(ddf: Tensor) -> Tensor:
    return torch.stack([per_sample(rise(ddf, axis).square()) for axis in AXES]).sum(0) / 4


def bending(ddf: Tensor) -> Tensor:
    rises = {axis: rise(ddf, axis) for axis in AXES}
    # A mixed derivative is the same in either order, so it is taken once and counted twice.
    terms = [
        per_sample(rise(rises[a], b).square()) * (1 + (a != b))
        for a, b in itertools.combinations_with_replacement(AXES, 2)
    ]
    return torch.stack(terms).sum(0) / 16


def diffusion(ddf: Tensor) -> Tensor:
    return torch.stack([per_sample(ddf.diff(dim=axis).square()) for axis in AXES]).mean(0)
