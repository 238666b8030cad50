"""Estimates nanoseconds on LiteRT from shapes and types. docs/cpu.md explains the model."""

from collections.abc import Iterable, Sequence
from math import prod

from tflopt.errors import Refusal
from tflopt.ir import DType, Kind, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.inference import MALFORMED
from tflopt.ops.operands import reduced_axes
from tflopt.ops.slices import ranges_of
from tflopt.ops.work import multiply_accumulates
from tflopt.targets.cpu_layers import layer_cost, pool_cost
from tflopt.targets.cpu_support import fallback_reason, is_eight_bit

_CALL = 40.0
_FALLBACK_CALL = 300.0
"""It also ends one of XNNPACK's partitions and starts another."""
_BYTE = 0.015
_UNCACHED_BYTE = 0.04
_CACHED_BYTES = 4 << 20
_HANDOVER = 2000.0
"""For sharing an operator among threads, in the time of one thread."""
_RUN = 3.3
"""For starting the innermost loop, which short runs of contiguous elements do often."""
_PADDED_RUN = 11.0
_TABLE_LOOKUP = 0.14
_CONVERSION = 0.06
_WIDENING = 0.1
"""What 8-bit arithmetic spends on each element."""

_MARGIN = 1.1
NOISE = 300.0

# For each element, beyond moving its bytes.
_ARITHMETIC = {
    Kind.ELU: 0.2, Kind.EXP: 0.2, Kind.GELU: 0.3, Kind.LOG: 0.3, Kind.LOGISTIC: 0.27,
    Kind.TANH: 0.15, Kind.SIN: 0.3, Kind.COS: 0.3, Kind.SOFTMAX: 0.7,
}  # fmt: skip
_BUILT_IN_ARITHMETIC = {
    Kind.MIRROR_PAD: 11.0, Kind.POW: 9.0, Kind.LOG_SOFTMAX: 2.0, Kind.L2_NORMALIZATION: 0.7,
    Kind.SELECT: 1.0, Kind.SELECT_V2: 1.0, Kind.GREATER: 0.5, Kind.LESS: 0.5, Kind.ARG_MAX: 0.5,
}  # fmt: skip
_BUILT_IN_QUANTIZED = {
    Kind.ABS: 3.6, Kind.ADD: 2.1, Kind.SUB: 2.1, Kind.MUL: 4.1, Kind.DIV: 9.0, Kind.RSQRT: 9.0,
    Kind.HARD_SWISH: 3.9, Kind.LEAKY_RELU: 7.8, Kind.PRELU: 7.7, Kind.RELU: 8.9, Kind.RELU6: 8.9,
    Kind.RELU_N1_TO_1: 8.9, Kind.RELU_0_TO_1: 10.0, Kind.SQUARED_DIFFERENCE: 8.7,
    Kind.GELU: 0.35, Kind.EXP: 0.35, Kind.LOGISTIC: 2.4, Kind.TANH: 2.4, Kind.SOFTMAX: 2.5,
    Kind.MEAN: 7.0, Kind.SUM: 7.0, Kind.RESIZE_BILINEAR: 3.8, Kind.MIRROR_PAD: 11.0,
}  # fmt: skip
_BUILT_IN_BROADCAST = 7.0


def is_worthwhile(ops: Sequence[Op], others: Sequence[Op]) -> bool:
    """Whether `ops` clearly beat `others`, and still win where each is shared among threads."""
    new, old = total_cost(ops), total_cost(others)
    return new * _MARGIN + NOISE < old and new + _handovers(ops) < old + _handovers(others)


def _handovers(ops: Iterable[Op]) -> float:
    return sum(min(cost(op), _HANDOVER) for op in ops)


def total_cost(ops: Sequence[Op]) -> float:
    """Counts what XNNPACK merges when it loads the model, as far as it lies among `ops`."""
    merged: set[Op] = set()
    total, present = 0.0, set(ops)
    for op in ops:
        chain = _table_chain(op, present)
        if len(chain) > 1:
            merged.update(chain)
            total += _CALL + _TABLE_LOOKUP * op.output.elements
    return total + sum(cost(op) for op in ops if op not in merged)


def cost(op: Op) -> float:
    if not op.outputs or op.output.is_constant:
        return 0
    falls_back = fallback_reason(op) is not None
    try:
        return (_FALLBACK_CALL if falls_back else _CALL) + _kernel_cost(op, falls_back)
    except (Refusal, *MALFORMED):
        return _FALLBACK_CALL + _traffic((*op.operands, *op.outputs))


def _kernel_cost(op: Op, falls_back: bool) -> float:
    spec = spec_of(op)
    if spec.weights or multiply_accumulates(op):
        return layer_cost(op, falls_back)
    if op.kind in (Kind.MAX_POOL_2D, Kind.AVERAGE_POOL_2D):
        return pool_cost(op, falls_back)
    if spec.reshapes:
        return _traffic(op.outputs * 2) if falls_back or len(op.input.readers) > 1 else 0
    if spec.cost == 0 or (op.kind is Kind.PAD and _is_absorbed(op)):
        return 0
    is_copy = spec.copies and not (spec.elementwise or spec.reduces)
    touched = op.outputs * 2 if is_copy else (*dict.fromkeys(spec.data_of(op)), *op.outputs)
    elements = op.input.elements if spec.reduces else sum(t.elements for t in op.outputs)
    start = _PADDED_RUN if op.kind in (Kind.PAD, Kind.RESIZE_BILINEAR) else _RUN
    return _traffic(touched) + elements * (_per_element(op, falls_back) + start / _run_length(op))


def _traffic(tensors: Iterable[Tensor]) -> float:
    sizes = [tensor.nbytes for tensor in tensors]
    return sum(size * (_BYTE if size <= _CACHED_BYTES else _UNCACHED_BYTE) for size in sizes)


def _per_element(op: Op, falls_back: bool) -> float:
    spec = spec_of(op)
    if op.kind in (Kind.QUANTIZE, Kind.DEQUANTIZE):
        return _CONVERSION
    if op.output.quant is None:
        return (falls_back and _BUILT_IN_ARITHMETIC.get(op.kind)) or _ARITHMETIC.get(op.kind, 0)
    if not falls_back:
        return _WIDENING * spec.elementwise
    is_broadcast = spec.elementwise and any(t.shape != op.output.shape for t in op.inputs)
    extra = _BUILT_IN_BROADCAST * (is_broadcast and spec.fuses_activation)
    return _BUILT_IN_QUANTIZED.get(op.kind, 0) + extra


def _run_length(op: Op) -> float:
    """How many elements the innermost loop handles at a time."""
    spec, shape = spec_of(op), dims.hints(op.output.shape)
    if spec.elementwise:
        operands = [(1,) * (len(shape) - t.rank) + dims.hints(t.shape) for t in op.inputs]
        roles = [tuple(size == 1 for size in sizes) for sizes in zip(*operands, strict=True)]
        return _alike_at_end(shape, roles)
    if spec.reduces:
        shape, axes = dims.hints(op.input.shape), reduced_axes(op)
        run = _alike_at_end(shape, [axis in axes for axis in range(len(shape))])
        return run if len(shape) - 1 in axes else run * 2
    if op.kind is Kind.TRANSPOSE:
        return _transposed_run(shape, op.perm)
    if op.kind in (Kind.RESIZE_BILINEAR, Kind.RESIZE_NEAREST_NEIGHBOR, Kind.SOFTMAX):
        return max(shape[-1], 1)
    if op.kind in (Kind.DEPTH_TO_SPACE, Kind.SPACE_TO_DEPTH) or not spec.copies:
        return max(op.output.elements, 1)
    if op.kind is Kind.STRIDED_SLICE:
        steps = [part.step if part else 1 for part in ranges_of(op)]
        if stepping := [axis for axis, step in enumerate(steps) if step != 1]:
            return prod(dims.hints(op.input.shape)[stepping[-1] + 1 :]) + 1
    source = dims.hints(spec.data_of(op)[0].shape)
    run = 1
    for before, after in zip(reversed(source), reversed(shape), strict=False):
        if before != after:
            is_contiguous = len(source) == len(shape) and (op.kind is not Kind.PAD or run == 1)
            return max(run * (min(before, after) if is_contiguous else 1), 1)
        run *= after
    return max(run, 1)


def _alike_at_end(shape: Sequence[int], roles: Sequence[object]) -> int:
    """Kernels merge the last axes for as long as those play the same role."""
    axes = [(size, role) for size, role in zip(shape, roles, strict=True) if size > 1]
    run = 1
    for size, role in reversed(axes):
        if role != axes[-1][1]:
            break
        run *= size
    return run


def _transposed_run(shape: Sequence[int], perm: Sequence[int]) -> float:
    """Transposes work in tiles over the last axis of the source and that of the result."""
    last = max(range(len(perm)), key=perm.__getitem__)
    return max(prod(shape[axis] for axis in {last, len(perm) - 1}) / 3, 16)


def _is_absorbed(pad: Op) -> bool:
    """A convolution does its own padding. A new PAD has no readers yet, and is taken to be so."""
    reader = pad.output.sole_reader
    is_spatial = pad.input.rank == 4 and pad.input.shape[::3] == pad.output.shape[::3]
    if not is_spatial or pad.input.dtype is DType.INT16:
        return False
    if pad.graph is None:
        return True
    is_layer = reader is not None and reader.kind in (Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D)
    return is_layer and reader is not None and reader.options["padding"] == "VALID"


def _table_chain(last: Op, present: set[Op]) -> list[Op]:
    """The operators up to `last` that map one 8-bit value to another. XNNPACK tabulates them."""
    chain: list[Op] = []
    if last.kind is not Kind.QUANTIZE or not is_eight_bit(last.output):
        return chain
    op: Op | None = last
    while op and op in present and spec_of(op).elementwise and not fallback_reason(op):
        varying = [t for t in dict.fromkeys(op.inputs) if not (t.is_constant and t.elements == 1)]
        if len(varying) != 1:
            break
        chain.append(op)
        if is_eight_bit(varying[0]):
            return chain
        op = varying[0].producer
    return []
