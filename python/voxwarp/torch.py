"""voxwarp's training pairs for PyTorch, and its warp, integration and losses as operators.

Volumes are [N, C, I, J, K], and fields [N, 3, I, J, K] in voxels along I, J and K. Tensors may have
any strides, and lie on the CPU or on a card, where the work goes on the current stream. They
compute in float32, to which 16 bits are widened. A loss has one value for each sample, as in
training, and its options are the keys of train.loss. They have first derivatives.
"""

from typing import Literal

import torch
from torch import Tensor

from voxwarp import _core, _operators
from voxwarp._dataset import PairDataset
from voxwarp._errors import InputError

__all__ = [
    "PairDataset",
    "bending",
    "compose",
    "dice",
    "diffusion",
    "empty_cache",
    "gmi",
    "integrate",
    "lncc",
    "mind",
    "warp",
]

_operators.define_all()


def _widened(tensor: Tensor) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise InputError(f"expected a tensor, and not a {type(tensor).__name__}")
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor


def _images(fixed: Tensor, warped: Tensor, mask: Tensor | None) -> tuple[Tensor | None, ...]:
    return (
        _widened(fixed),
        _widened(warped),
        None if mask is None else (_widened(mask) != 0).float(),
    )


def warp(volume: Tensor, ddf: Tensor, outside: Literal["zeros", "border"] = "zeros") -> Tensor:
    """volume(x + ddf(x)), trilinear, on the field's grid.

    Beyond its outermost centres, the volume fades to zero over one voxel or keeps its border.
    """
    result: Tensor = torch.ops.voxwarp.warp(_widened(volume), _widened(ddf), outside)
    return result


def integrate(velocity: Tensor, steps: int = 7) -> Tensor:
    """The displacement after unit time in a stationary velocity, by scaling and squaring."""
    result: Tensor = torch.ops.voxwarp.integrate(_widened(velocity), steps)
    return result


def compose(first: Tensor, second: Tensor) -> Tensor:
    """first(x) + second(x + first(x)): a point goes through `first`, and then `second`."""
    result: Tensor = torch.ops.voxwarp.compose(_widened(first), _widened(second))
    return result


def lncc(
    fixed: Tensor,
    warped: Tensor,
    kernel_size: int = 9,
    kernel_type: Literal["rectangular", "triangular", "gaussian"] = "rectangular",
    smooth_nr: float = 0.0,
    smooth_dr: float = 1e-5,
    *,
    mask: Tensor | None = None,
) -> Tensor:
    """Minus the mean squared correlation in a window around each voxel.

    DeepReg's `smooth_nr` is 1e-5, which scores a blank window as a match. A `mask` has one channel,
    and is nonzero where voxels count.
    """
    images = _images(fixed, warped, mask)
    result: Tensor = torch.ops.voxwarp.lncc(*images, kernel_size, kernel_type, smooth_nr, smooth_dr)
    return result


def gmi(
    fixed: Tensor,
    warped: Tensor,
    num_bins: int = 23,
    sigma_ratio: float = 0.5,
    *,
    mask: Tensor | None = None,
) -> Tensor:
    """Minus the mutual information. The bins span 0 to 1, and values beyond are clamped."""
    result: Tensor = torch.ops.voxwarp.gmi(*_images(fixed, warped, mask), num_bins, sigma_ratio)
    return result


def mind(
    fixed: Tensor, warped: Tensor, radius: int = 1, dilation: int = 2, *, mask: Tensor | None = None
) -> Tensor:
    """The mean squared difference of the descriptors of Heinrich et al. (2012)."""
    result: Tensor = torch.ops.voxwarp.mind(*_images(fixed, warped, mask), radius, dilation)
    return result


def dice(
    fixed_label: Tensor,
    moving_label: Tensor,
    ddf: Tensor,
    *,
    classes: int | None = None,
    squared: bool = False,
) -> Tensor:
    """Minus the mean Dice of the fixed label with the moving one, which `ddf` carries.

    Label maps have one channel of ids, where 0 is the background, and are never spread into masks.
    Floats from 0 to 1 are soft masks, one to a channel, and have gradients too.

    Args:
        classes: Takes the ids from 1 to this, as training does, and never waits for a card. By
            default it takes the ids that occur in the batch.
        squared: Sums the squares of the masks in the denominator, which keeps volumes true.
    """
    fixed, moving = _widened(fixed_label), _widened(moving_label)
    if classes is None and fixed.is_floating_point() and moving.is_floating_point():
        if all(((one >= 0) & (one <= 1)).all() for one in (fixed, moving)):
            return _soft_dice(fixed, warp(moving, ddf), squared)
        if any((one != one.round()).any() for one in (fixed, moving)):
            raise InputError("a label is neither whole numbers nor a mask with values from 0 to 1")
    fixed, moving = fixed.long(), moving.long()
    if classes is None:
        ids = torch.unique(torch.cat([fixed.flatten(), moving.flatten()]))
        ids = ids[ids != 0]
        classes = max(len(ids), 1)
        fixed, moving = (
            (torch.bucketize(one.contiguous(), ids) + 1) * (one != 0) for one in (fixed, moving)
        )
    result: Tensor = torch.ops.voxwarp.dice(
        fixed.float(), moving.float(), _widened(ddf), classes, squared
    )
    return result


def _soft_dice(fixed: Tensor, warped: Tensor, squared: bool) -> Tensor:
    _operators.expect_shape("fixed_label", fixed, warped.shape)
    sizes = fixed.square() + warped.square() if squared else fixed + warped
    voxels = (2, 3, 4)
    return -((2 * (fixed * warped).sum(voxels) + 1e-5) / (sizes.sum(voxels) + 1e-5)).mean(1)


def bending(ddf: Tensor) -> Tensor:
    """The mean of the squared second derivatives, by central differences."""
    result: Tensor = torch.ops.voxwarp.bending(_widened(ddf))
    return result


def diffusion(ddf: Tensor) -> Tensor:
    """The mean of the squared first derivatives, by forward differences."""
    result: Tensor = torch.ops.voxwarp.diffusion(_widened(ddf))
    return result


def empty_cache() -> None:
    """Frees the scratch memory that the operators keep on cards, which PyTorch cannot see."""
    _core.empty_cache()
