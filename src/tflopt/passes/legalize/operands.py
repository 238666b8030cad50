"""The same operator, with its operands kept apart, swapped or filled up."""

import numpy as np

from tflopt.ir import Kind, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.passes.legalize.table import lowering
from tflopt.rewrite import Builder
from tflopt.targets.gpu_fusions import FUSIONS, SECONDS
from tflopt.targets.gpu_spares import SPOILT, SUMMING
from tflopt.targets.kernels import Bans, kinds_named

_MIRRORED = {Kind.LESS: Kind.GREATER, Kind.LESS_EQUAL: Kind.GREATER_EQUAL}
_MIRRORED |= {second: first for first, second in _MIRRORED.items()}
_merges = Bans(*FUSIONS)


@lowering(kinds_named(SECONDS), fused=True)
def keep_apart(op: Op, b: Builder) -> Tensor | None:
    """Subtracting zero changes no value, and the GPU merges no operators across it."""
    made = (x for x in spec_of(op).data_of(op) if x.producer and not (x.is_constant or x.quant))
    for x in made if _merges(op) else ():
        start, apart = len(b.staged), b.sub(x, 0)
        result = b.clone(op, *(apart if t is x else t for t in op.inputs))
        if not _merges(b.staged[-1]):
            return result
        del b.staged[start:]
    return None


@lowering(
    (Kind.BATCH_MATMUL, Kind.FULLY_CONNECTED, Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D), fused=True
)
def copy_repeated_operand(op: Op, b: Builder) -> Tensor | None:
    """For kernels that read each tensor once."""
    x, weights, *rest = op.inputs
    return b.clone(op, x, b.copy(x), *rest) if x is weights else None


@lowering(kinds_named(SUMMING), fused=True)
def clear_spare_channels(op: Op, b: Builder) -> Tensor | None:
    """A GATHER of every channel copies only those that exist."""
    if not SPOILT.applies(op):
        return None
    x = spec_of(op).data_of(op)[0]
    cleared = b.op(
        Kind.GATHER, x, np.arange(dims.fixed(x.shape[-1]), dtype=np.int32), axis=x.rank - 1
    )
    return b.clone(op, *(cleared if tensor is x else tensor for tensor in op.inputs))


@lowering((Kind.SELECT, Kind.SELECT_V2))
def drop_idle_choice(op: Op, b: Builder) -> Tensor | None:
    """Both choices are one tensor."""
    return op.inputs[1] if op.inputs[1] is op.inputs[2] else None


@lowering((*_MIRRORED, Kind.SUB), fused=True)
def put_constant_last(op: Op, b: Builder) -> Tensor | None:
    constant, x = op.inputs
    if not constant.is_constant or x.is_constant or x.quant:
        return None
    if op.kind is Kind.SUB:
        return b.add(b.op(Kind.NEG, x), constant, activation=op.activation)
    return b.op(_MIRRORED[op.kind], x, constant)


@lowering(Kind.ARG_MAX)
def fill_up_channels(op: Op, b: Builder) -> Tensor | None:
    """To a multiple of 4, with copies of the last. The first of equal values wins."""
    x = op.input
    count = dims.fixed(x.shape[-1])
    if op.axes(1, x.rank) != (x.rank - 1,) or not count % 4:
        return None
    sources = np.arange(count + -count % 4, dtype=np.int32).clip(max=count - 1)
    return b.clone(op, b.op(Kind.GATHER, x, sources, axis=x.rank - 1), op.inputs[1])
