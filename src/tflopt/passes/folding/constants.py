"""One folder for every pure operator whose operands are constant."""

import numpy as np

from tflopt.ir import Constant, DType, Kind, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.kinds import SLICES
from tflopt.ops.slices import ranges_of
from tflopt.rewrite import Builder, Effect, Refusal, Stage, declare, rule
from tflopt.rewrite.match import only_moves
from tflopt.runtime.evaluate import evaluate

declare("fold_constants", "Computes pure operators with constant operands, unless the file grows.")

# Runtimes decode weights once at load, so folding these gains nothing and enlarges the file.
_DECODERS = (Kind.DEQUANTIZE, Kind.DENSIFY)
_FOLDABLE = tuple(kind for kind in Kind if kind not in _DECODERS)
_FREE_BYTES = 256


@rule("fold_constants", on=_FOLDABLE, fused=True, stage=Stage.RECOGNIZE)
def fold_exact(op: Op, b: Builder) -> list[Tensor] | None:
    """Data movement and integer arithmetic give the same bits wherever they run."""
    return _fold_if_no_larger(op, b) if is_foldable(op) and _is_exact(op) else None


@rule("fold_constants", on=_FOLDABLE, fused=True, effect=Effect.ROUNDING)
def fold_arithmetic(op: Op, b: Builder) -> list[Tensor] | None:
    """Float and quantized arithmetic may round differently in another kernel."""
    return _fold_if_no_larger(op, b) if is_foldable(op) and not _is_exact(op) else None


def fold(op: Op, b: Builder) -> list[Tensor]:
    """Constants in place of an operator's outputs, even if the file grows."""
    require_affordable(op, b)
    if is_size(op):
        return [b.constant(Constant.of(np.asarray(op.output.sizes, np.int64), op.output.dtype))]
    if op.kind in _DECODERS:
        value = op.output.require_constant()
        return [b.constant(value.real if value.dequantized else value)]
    if moved := _moved(op):
        return [b.constant(moved)]
    results = evaluate(op, b.session.child)
    if any(value.shape != t.shape for value, t in zip(results, op.outputs, strict=True)):
        raise Refusal("the runtime gives another shape than the file")
    return [b.constant(_in_storage_of(op, value)) for value in results]


def require_affordable(op: Op, b: Builder) -> None:
    """Refuses results that cannot be constants, or are out of all proportion to the file."""
    if not all(tensor.is_static and tensor.dtype.numpy for tensor in op.outputs):
        raise Refusal("the result cannot be stored as a constant")
    b.session.require_room(sum(tensor.nbytes for tensor in op.outputs))


def is_size(op: Op) -> bool:
    """Whether the one result follows from static shapes, even though an operand is computed."""
    sizes = op.output.sizes if len(op.outputs) == 1 else None
    return sizes is not None and dims.is_static(sizes.flat)


def is_foldable(op: Op) -> bool:
    has_constant_operands = op.inputs and all(t.is_constant for t in op.operands)
    return is_size(op) or bool(has_constant_operands and op.outputs and not any(op.subgraphs))


def _is_exact(op: Op) -> bool:
    is_integer = not any(t.dtype.is_float or t.quant for t in (*op.operands, *op.outputs))
    is_copy = spec_of(op).copies and only_moves(op)
    return is_size(op) or is_integer or is_copy or op.kind is Kind.CAST


def _fold_if_no_larger(op: Op, b: Builder) -> list[Tensor]:
    """Judged before computing, so that a huge FILL is never made only to be refused."""
    operands = [_decoding(tensor) for tensor in dict.fromkeys(op.operands) if tensor.is_constant]
    if b.session.settings.level < 3:
        operands = [chain for chain in operands if _goes_with_its_reader(chain)]
    freed = sum(chain[-1].nbytes for chain in operands)
    needed = sum(_result_type(op, tensor).byte_count(tensor.elements) for tensor in op.outputs)
    if needed > freed + _FREE_BYTES and not is_size(op):
        raise Refusal("the file would grow")
    return fold(op, b)


def _decoding(tensor: Tensor) -> list[Tensor]:
    """The tensors from a constant back to the one that the file holds."""
    chain = [tensor]
    while decoder := chain[-1].producer:
        chain.append(decoder.input)
    return chain


def _goes_with_its_reader(chain: list[Tensor]) -> bool:
    return all(tensor.sole_reader for tensor in chain) and not chain[-1].shares_data


def _result_type(op: Op, result: Tensor) -> DType:
    """Copies of weights keep their storage type, unless they mix scales."""
    spec = spec_of(op)
    stored = [_decoding(tensor)[-1] for tensor in spec.data_of(op) if tensor.is_constant]
    is_half = spec.copies and all(tensor.dtype is DType.FLOAT16 for tensor in stored)
    return stored[0].dtype if stored and (is_half or _rearranges(op)) else result.dtype


def _rearranges(op: Op) -> bool:
    return op.kind in (*SLICES, Kind.TRANSPOSE) or spec_of(op).reshapes


def _moved(op: Op) -> Constant | None:
    """Rearranged weights keep their storage type, and their quantized axis follows the data."""
    if not _rearranges(op):
        return None
    value = op.input.require_constant()
    if op.kind is Kind.TRANSPOSE:
        value = value.transpose(op.perm)
    for axis, positions in enumerate(ranges_of(op) if op.kind in SLICES else ()):
        if positions != range(value.shape[axis]):
            value = value.take(positions or [], axis)
    if not value.dequantized:
        # Kernels copy the integers, and readers go by the result's own parameters.
        stored = value.stored.reshape(op.output.static_shape)
        return Constant(stored, value.dtype, op.output.quant)
    return value.reshape(op.output.static_shape)


def _in_storage_of(op: Op, value: Constant) -> Constant:
    """Copies of float16 weights are float16 weights again."""
    if value.dtype is DType.FLOAT32 and _result_type(op, op.output) is DType.FLOAT16:
        return Constant(value.stored.astype(np.float16), DType.FLOAT16, dequantized=True)
    return value
