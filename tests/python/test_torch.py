import functools

import plain_operators as plain
import pytest
import torch
import voxwarp
import voxwarp.torch as vt

GRID = (9, 12, 7)
DEVICES = ["cpu"] + ["cuda"] * torch.cuda.is_available()


def images(channels=1, grid=GRID):
    return torch.rand(2, channels, *grid)


def field(grid=GRID):
    return 1.5 * torch.randn(2, 3, *grid)


# The operator, its tensors, the options that both sides take, and the operator's own.
CASES = {
    "warp": ("warp", lambda: [images(2, (8, 11, 10)), field()], {}, ["zeros"]),
    "border": ("warp", lambda: [images(), field()], {"outside": "border"}, ["border"]),
    "slice": (
        "warp",
        lambda: [images(3, (9, 1, 7)), field((9, 1, 7))],
        {"outside": "border"},
        ["border"],
    ),
    "integrate": ("integrate", lambda: [field() / 2], {"steps": 5}, [5]),
    "no steps": ("integrate", lambda: [field()], {"steps": 0}, [0]),
    "compose": ("compose", lambda: [field(), field((8, 11, 10))], {}, []),
    "lncc": (
        "lncc",
        lambda: [images(2), images(2)],
        {"kernel_size": 5},
        [None, 5, "rectangular", 1e-5, 1e-5],
    ),
    "gmi": ("gmi", lambda: [images(), images()], {"num_bins": 12}, [None, 12, 0.5]),
    "mind": ("mind", lambda: [images(), images()], {"dilation": 2}, [None, 0, 2]),
    "bending": ("bending", lambda: [field()], {}, []),
    "diffusion": ("diffusion", lambda: [field()], {}, []),
}
LAYOUTS = {
    "contiguous": lambda x: x,
    "channels last": lambda x: x.contiguous(memory_format=torch.channels_last_3d),
    "transposed": lambda x: x.transpose(2, 4).contiguous().transpose(2, 4),
    "spaced out": lambda x: x.repeat_interleave(2, 3)[:, :, :, ::2],
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(3)


def value_and_gradients(function, tensors):
    tensors = [tensor.detach().requires_grad_() for tensor in tensors]
    value = function(*tensors)
    weights = torch.linspace(0.5, 1.5, value.numel()).view(value.shape).to(value)
    return [value, *torch.autograd.grad(value, tensors, weights)]


def assert_close(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        assert (one.cpu() - other).abs().max() <= 1e-4 * other.abs().max()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("case", CASES)
def test_matches_plain_pytorch_in_float64(case, layout, device):
    name, make, options, _ = CASES[case]
    tensors = make()
    given = [LAYOUTS[layout](tensor.to(device, copy=True)) for tensor in tensors]
    own = functools.partial(
        getattr(vt, name), **options, **({"radius": 0} if name == "mind" else {})
    )
    theirs = functools.partial(getattr(plain, name), **options)
    assert_close(
        value_and_gradients(own, given),
        value_and_gradients(theirs, [one.double() for one in tensors]),
    )
    assert all(
        torch.equal(after.cpu(), before) for after, before in zip(given, tensors, strict=True)
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("case", CASES)
def test_opcheck(case, device):
    name, make, _, options = CASES[case]
    tensors = [tensor.to(device).requires_grad_() for tensor in make()]
    verdicts = torch.library.opcheck(getattr(torch.ops.voxwarp, name).default, (*tensors, *options))
    assert set(verdicts.values()) == {"SUCCESS"}


def test_compiles_as_one_graph():
    def loss(fixed, moving, velocity):
        ddf = vt.integrate(velocity, 3)
        return vt.lncc(fixed, vt.warp(moving, ddf), 5) + vt.bending(ddf)

    tensors = [images(), images(), field()]
    compiled = torch.compile(loss, fullgraph=True)
    assert_close(value_and_gradients(compiled, tensors), value_and_gradients(loss, tensors))


def test_a_mask_hides_what_lies_outside_it():
    fixed, warped = images(), images()
    mask = torch.zeros_like(fixed, dtype=torch.bool)
    mask[:, :, 2:8] = True
    for loss in (vt.lncc, vt.gmi, vt.mind):
        assert_close([loss(fixed, warped * mask, mask=mask)], [loss(fixed, warped, mask=mask)])


def test_sixteen_bits_are_widened():
    volume, ddf = images().bfloat16(), field().half().requires_grad_()
    warped = vt.warp(volume, ddf)
    assert torch.equal(warped, vt.warp(volume.float(), ddf.float()))
    assert torch.autograd.grad(warped.sum(), ddf)[0].dtype == torch.float16


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vt.warp(images()[0], field()), "N, C, I, J, K"),
        (lambda: vt.warp(images(), images(2)), r"\[2, 3, 9, 12, 7\]"),
        (lambda: vt.warp(images()[:1], field()), "number of samples"),
        (lambda: vt.warp(images().double(), field()), "float32"),
        (lambda: vt.warp(images().numpy(), field()), "ndarray"),
        (lambda: vt.warp(images(), field(), "wrap"), "border"),
        (lambda: vt.integrate(field(), -1), "steps"),
        (lambda: vt.lncc(images(), images(2)), "warped"),
        (lambda: vt.lncc(images(), images(), 4), "kernel_size"),
        (lambda: vt.gmi(images(), images(), mask=images(2)), "mask"),
    ],
)
def test_wrong_input_is_named(call, message):
    with pytest.raises(voxwarp.InputError, match=message):
        call()
