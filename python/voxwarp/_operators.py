"""Registers the engine's operators with PyTorch, as torch.ops.voxwarp.NAME.

Each has a twin, NAME_gradient(upstream, position, *arguments), that gives the gradient of one
argument. Neither keeps anything between calls, so torch.compile may move and repeat them.
"""

import functools
import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from voxwarp import _core
from voxwarp._errors import InputError

Shape = tuple[int, ...]


def place_of(tensor: Tensor) -> _core.Place:
    if tensor.device.type == "cpu":
        return _core.Place(None, 0, torch.get_num_threads())
    # The engine allocates and waits, and a graph would keep addresses that empty_cache() frees.
    if torch.cuda.is_current_stream_capturing():
        raise InputError(
            "voxwarp's operators cannot be captured in a CUDA graph\n"
            "  call them outside torch.cuda.graph, and compile without mode='reduce-overhead'"
        )
    return _core.Place(tensor.device.index, torch.cuda.current_stream(tensor.device).cuda_stream, 0)


def on_card_of(tensor: Tensor) -> AbstractContextManager[object]:
    """Afterwards the thread's card is what it was, whichever the engine chose."""
    return torch.cuda.device(tensor.device) if tensor.is_cuda else nullcontext()


def array_of(tensor: Tensor) -> _core.Array:
    spare = (1,) * (5 - tensor.dim())
    return _core.Array.at(tensor.data_ptr(), (*tensor.shape, *spare), (*tensor.stride(), *spare))


def check_tensors(tensors: dict[str, Tensor | None]) -> None:
    """The engine trusts their addresses, so this is all that guards it."""
    given = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    first = next(iter(given.values()))
    for name, tensor in given.items():
        if tensor.dim() != 5 or 0 in tensor.shape:
            raise InputError(f"{name} is {list(tensor.shape)}, where [N, C, I, J, K] is expected")
        if tensor.dtype != torch.float32:
            raise InputError(f"{name} is {tensor.dtype}, and the operators compute in float32")
        if tensor.device != first.device or tensor.shape[0] != first.shape[0]:
            raise InputError(f"{' and '.join(given)} need the same device and number of samples")


def expect_shape(name: str, tensor: Tensor, shape: Sequence[int]) -> None:
    if tuple(tensor.shape) != tuple(shape):
        raise InputError(f"{name} is {list(tensor.shape)}, where {list(shape)} is expected")


def on_grid_of(field: Tensor, name: str, channels: int = 3) -> Shape:
    """The shape of that many channels on the grid of what must be a field."""
    expect_shape(name, field, (field.shape[0], 3, *field.shape[2:]))
    return (field.shape[0], channels, *field.shape[2:])


def warp_shape(volume: Tensor, ddf: Tensor) -> Shape:
    return on_grid_of(ddf, "ddf", volume.shape[1])


def compose_shape(first: Tensor, second: Tensor) -> Shape:
    on_grid_of(second, "second")
    return on_grid_of(first, "first")


def image_loss_shape(fixed: Tensor, warped: Tensor, mask: Tensor | None) -> Shape:
    expect_shape("warped", warped, fixed.shape)
    if mask is not None:
        expect_shape("mask", mask, (fixed.shape[0], 1, *fixed.shape[2:]))
    return (fixed.shape[0],)


def dice_shape(fixed_label: Tensor, moving_label: Tensor, ddf: Tensor) -> Shape:
    expect_shape("fixed_label", fixed_label, on_grid_of(ddf, "ddf", 1))
    expect_shape("moving_label", moving_label, (ddf.shape[0], 1, *moving_label.shape[2:]))
    return (ddf.shape[0],)


def dice_operator(classes: int, squared: bool) -> _core.Operator:
    if not 1 <= classes <= 4096:
        raise InputError(f"there are {classes} classes, where 1 to 4096 are expected")
    return _core.Operator.dice(classes, squared)


def regulariser_shape(ddf: Tensor) -> Shape:
    return on_grid_of(ddf, "ddf")[:1]


def warp_operator(outside: str) -> _core.Operator:
    if outside not in ("zeros", "border"):
        raise InputError(f'outside is {outside!r}, where "zeros" or "border" is expected')
    return _core.Operator.warp(outside == "zeros")


def integrate_operator(steps: int) -> _core.Operator:
    if not 0 <= steps <= 16:
        raise InputError(f"steps is {steps}, where 0 to 16 is expected")
    return _core.Operator.integrate(steps)


def define(
    name: str,
    tensors: Sequence[str],
    options: Sequence[str],
    shape_of: Callable[..., Shape],
    operator_for: Callable[..., _core.Operator],
) -> None:
    """`tensors` are the names of the first arguments, and `options` declare the others."""
    operator = functools.lru_cache(operator_for)
    count = len(tensors)
    declared = [f"Tensor{'?' if one == 'mask' else ''} {one}" for one in tensors]
    schema = ", ".join([*declared, *options])

    def empty_result(*arguments: Any) -> Tensor:
        check_tensors(dict(zip(tensors, arguments, strict=False)))
        first: Tensor = arguments[0]
        return first.new_empty(shape_of(*arguments[:count]))

    def empty_gradient(upstream: Tensor, position: int, *arguments: Any) -> Tensor:
        result = empty_result(*arguments)
        expect_shape("the result's gradient", upstream, result.shape)
        if (upstream.dtype, upstream.device) != (result.dtype, result.device):
            raise InputError("the result's gradient has another type or device than the result")
        if not 0 <= position < count or tensors[position].endswith(("mask", "label")):
            raise InputError(f"argument {position} of {name} has no gradient")
        return result.new_empty(arguments[position].shape)

    def arrays(arguments: Sequence[Any]) -> list[_core.Array]:
        return [array_of(one) for one in arguments[:count] if one is not None]

    def result(*arguments: Any) -> Tensor:
        out = empty_result(*arguments)
        with on_card_of(out):
            operator(*arguments[count:]).evaluate(place_of(out), arrays(arguments), array_of(out))
        return out

    def gradient(upstream: Tensor, position: int, *arguments: Any) -> Tensor:
        out = empty_gradient(upstream, position, *arguments)
        with on_card_of(out):
            operator(*arguments[count:]).differentiate(
                place_of(out), arrays(arguments), position, array_of(upstream), array_of(out)
            )
        return out

    def remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:count])
        ctx.options = inputs[count:]

    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        twin = getattr(torch.ops.voxwarp, f"{name}_gradient")
        return tuple(
            twin(upstream, position, *ctx.saved_tensors, *ctx.options) if is_needed else None
            for position, is_needed in enumerate(ctx.needs_input_grad)
        )

    def add(
        op: str, arguments: str, real: Callable[..., Tensor], fake: Callable[..., Tensor]
    ) -> Any:
        added = torch.library.custom_op(
            f"voxwarp::{op}",
            real,
            mutates_args=(),
            device_types=("cpu", "cuda"),
            schema=f"({arguments}) -> Tensor",
        )
        added.register_fake(fake)
        return added

    add(f"{name}_gradient", f"Tensor upstream, int position, {schema}", gradient, empty_gradient)
    add(name, schema, result, empty_result).register_autograd(backward, setup_context=remember)


def define_image_loss(name: str, *options: str) -> None:
    def operator_for(*values: object) -> _core.Operator:
        keys = dict(zip((option.split()[1] for option in options), values, strict=True))
        return _core.Operator.image_loss(json.dumps({"name": name, **keys}))

    define(name, ["fixed", "warped", "mask"], options, image_loss_shape, operator_for)


def define_regulariser(name: str) -> None:
    config = json.dumps({"name": name})
    define(name, ["ddf"], [], regulariser_shape, lambda: _core.Operator.regulariser(config))


def define_all() -> None:
    define("warp", ["volume", "ddf"], ["str outside"], warp_shape, warp_operator)
    define(
        "integrate",
        ["velocity"],
        ["int steps"],
        lambda one: on_grid_of(one, "velocity"),
        integrate_operator,
    )
    define("compose", ["first", "second"], [], compose_shape, lambda: _core.Operator.compose())
    define_image_loss(
        "lncc", "int kernel_size", "str kernel_type", "float smooth_nr", "float smooth_dr"
    )
    define_image_loss("gmi", "int num_bins", "float sigma_ratio")
    define_image_loss("mind", "int radius", "int dilation")
    labels = ["fixed_label", "moving_label", "ddf"]
    define("dice", labels, ["int classes", "bool squared"], dice_shape, dice_operator)
    define_regulariser("bending")
    define_regulariser("diffusion")
