"""The user's own inputs, from an .npz file."""

import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from tflopt.errors import InputError
from tflopt.ir import Array, DType, Model, Tensor, dims
from tflopt.ir.perms import invert, permute
from tflopt.verify.interface import GraphPair, describe
from tflopt.verify.links import Link
from tflopt.verify.runner import Values
from tflopt.verify.samples import Sample, Sizes, Style, call_count, require_room, seeded
from tflopt.verify.tolerance import is_real


def read_inputs(path: Path, model: Model) -> dict[Tensor, Array]:
    """Arrays are named after input tensors, or after a signature's inputs."""
    try:
        with np.load(path) as archive:
            arrays = {name: np.asarray(array) for name, array in archive.items()}
    except (OSError, ValueError, TypeError, EOFError, BadZipFile, zlib.error) as error:
        reason = getattr(error, "strerror", "it is not what numpy.savez writes for plain arrays")
        raise InputError(f"cannot read {path} as an .npz file: {reason}") from error
    names = model.named("inputs")
    known = ", ".join(dict.fromkeys(name for name, _ in names))
    if not arrays:
        raise InputError(f"{path} holds no array; the inputs are {known}")
    given: dict[Tensor, Array] = {}
    for name, array in arrays.items():
        # Signatures may use one name for inputs of different shapes.
        if not (named := [tensor for other, tensor in names if other == name]):
            raise InputError(f"{path}: there is no input '{name}'; there are {known}")
        if not (fitting := [tensor for tensor in named if _fits(array, tensor)]):
            found = f"{array.dtype}{list(array.shape)}"
            raise InputError(f"{path}: '{name}' takes {describe(named[0])}, and not {found}")
        given |= {tensor: _in_type(_stacked(array, tensor), tensor, path) for tensor in fitting}
    return given


def given_samples(pair: GraphPair, given: Mapping[Tensor, Array]) -> Iterator[Sample]:
    """Inputs that the user left out are seeded. A stateful model takes samples as its calls."""
    own = {link: _resized(given[link.old], link) for link in pair.inputs if link.old in given}
    if not own:
        return
    rest = _left_out(pair, own)
    calls = []
    for index in range(max(call_count(pair), *map(len, own.values()))):
        values = {link: np.asarray(stack[index % len(stack)]) for link, stack in own.items()}
        # Both models must see the same values, although the candidate's input may be coarser.
        calls.append(rest | {link.old: link.to_old(link.to_new(v)) for link, v in values.items()})
    yield from [Sample(calls)] if call_count(pair) > 1 else (Sample([call]) for call in calls)


def _stacked(array: Array, tensor: Tensor) -> Array:
    return array if array.ndim > tensor.rank and tensor.ranked else array[None]


def _fits(array: Array, tensor: Tensor) -> bool:
    stack, takes_reals = _stacked(array, tensor), tensor.dtype.is_float or bool(tensor.quant)
    kinds = "SU" if tensor.dtype is DType.STRING else "biu" + "f" * takes_reals
    has_shape = not tensor.ranked or _admits(dims.signature(tensor.shape), stack.shape[1:])
    return has_shape and len(stack) > 0 and array.dtype.kind in kinds


def _admits(signature: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    sizes = zip(signature, shape, strict=False)
    return len(signature) == len(shape) and all(want in (-1, size) for want, size in sizes)


def _in_type(stack: Array, tensor: Tensor, path: Path) -> Array:
    if tensor.quant and stack.dtype.kind == "f":
        return tensor.quant.quantize(stack, tensor.dtype)
    converted = stack.astype(tensor.dtype.numpy) if tensor.dtype.numpy else stack
    if tensor.dtype.is_integer and not np.array_equal(converted, stack):
        span = f"{stack.min()} to {stack.max()}"
        raise InputError(f"{path}: '{tensor.name}' is {tensor.dtype}, and cannot hold {span}")
    return converted


def _signature_now(link: Link) -> tuple[int, ...]:
    """What the candidate takes, in the original's layout. A pass may have fixed a size."""
    signature = dims.signature(link.new.shape)
    for _, perm in reversed(link.views):
        signature = permute(signature, invert(perm))
    return signature


def _resized(stack: Array, link: Link) -> Array:
    """A batch that is larger than a fixed one becomes several samples."""
    wanted, shape = _signature_now(link), stack.shape[1:]
    if not link.old.ranked or _admits(wanted, shape):
        return stack
    if _admits(wanted[1:], shape[1:]) and shape[0] % wanted[0] == 0:
        return stack.reshape(-1, wanted[0], *shape[1:])
    raise InputError(f"--inputs: '{link.old.name}' now takes {list(wanted)}, not {list(shape)}")


def _left_out(pair: GraphPair, own: Mapping[Link, Array]) -> Values:
    """Their dynamic axes get the sizes that the user's arrays have at the same place."""
    sizes = {
        axis: size
        for link, stack in own.items()
        for axis, (size, dim) in enumerate(zip(stack.shape[1:], link.old.shape, strict=False))
        if not isinstance(dim, int)
    }
    links = [link for link in pair.inputs if link not in own]
    require_room([link.old for link in links], Sizes())
    rng, values = np.random.default_rng(0), {}
    for link in links:
        axes = enumerate(zip(_signature_now(link), dims.hints(link.old.shape), strict=True))
        shape = [sizes.get(axis, hint) if size == -1 else size for axis, (size, hint) in axes]
        is_count = not is_real(link.old)  # A mask or a divisor is of little use at zero.
        drawn = seeded(link.old, shape, Style.UNIT if is_count else Style.SIGNED, rng)
        values[link.old] = link.to_old(link.to_new(drawn))
    return values
