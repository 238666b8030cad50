"""One folder for every pure operator whose operands are constant."""

from dataclasses import replace

from tflopt.ir import Constant, Kind, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.slices import ranges_of
from tflopt.rewrite import Builder, Effect, Refusal, Stage, declare, rule
from tflopt.rewrite.match import only_moves
from tflopt.runtime.evaluate import evaluate

declare("fold_constants", "Computes pure operators with constant operands, unless the file grows.")

# Runtimes decode weights once at load, so folding these gains nothing and enlarges the file.
_FOLDABLE = tuple(kind for kind in Kind if kind not in (Kind.DEQUANTIZE, Kind.DENSIFY))
_FREE_BYTES = 256
_LARGEST_RESULT = 2**31


@rule("fold_constants", on=_FOLDABLE, fused=True, stage=Stage.RECOGNIZE)
def fold_exact(op: Op, b: Builder) -> list[Tensor] | None:
    """Data movement and integer arithmetic give the same bits wherever they run."""
    return _fold_if_no_larger(op, b) if _is_foldable(op) and _is_exact(op) else None


@rule("fold_constants", on=_FOLDABLE, fused=True, effect=Effect.ROUNDING)
def fold_arithmetic(op: Op, b: Builder) -> list[Tensor] | None:
    """Float and quantized arithmetic may round differently in another kernel."""
    return _fold_if_no_larger(op, b) if _is_foldable(op) and not _is_exact(op) else None


def fold(op: Op, b: Builder) -> list[Tensor]:
    """Constants in place of an operator's outputs, whatever their size."""
    if not all(t.is_static and t.dtype.numpy and t.nbytes < _LARGEST_RESULT for t in op.outputs):
        raise Refusal("the result cannot be stored as a constant")
    if _is_size(op):
        return [b.constant(Constant.of(op.output.sizes.tolist(), op.output.dtype))]  # type: ignore[union-attr]
    if moved := _moved(op):
        return [b.constant(moved)]
    results = evaluate(op, b.session.child)
    if any(value.shape != t.shape for value, t in zip(results, op.outputs, strict=True)):
        raise Refusal("the runtime gives another shape than the file")
    return [b.constant(_in_storage_of(op, value)) for value in results]


def _is_size(op: Op) -> bool:
    """Whether the one result follows from static shapes, even though an operand is computed."""
    sizes = op.output.sizes if len(op.outputs) == 1 else None
    return sizes is not None and dims.is_static(sizes.flat)


def _is_foldable(op: Op) -> bool:
    has_constant_operands = op.inputs and all(t.is_constant for t in op.operands)
    return _is_size(op) or bool(has_constant_operands and op.outputs and not any(op.subgraphs))


def _is_exact(op: Op) -> bool:
    is_integer = not any(t.dtype.is_float or t.quant for t in (*op.operands, *op.outputs))
    is_copy = spec_of(op).copies and only_moves(op)
    return _is_size(op) or is_integer or is_copy or op.kind is Kind.CAST


def _fold_if_no_larger(op: Op, b: Builder) -> list[Tensor]:
    """Judged before computing too, so that a huge FILL is never made only to be refused."""
    if sum(t.nbytes for t in op.outputs) > sum(t.nbytes for t in op.operands) + _FREE_BYTES:
        raise Refusal("the file would grow")
    return fold(op, b)


def _moved(op: Op) -> Constant | None:
    """Rearranged weights keep their storage type, and their quantized axis follows the data."""
    is_slice = op.kind in (Kind.SLICE, Kind.STRIDED_SLICE)
    if not (is_slice or op.kind is Kind.TRANSPOSE or spec_of(op).reshapes):
        return None
    value = op.input.require_constant()
    if op.kind is Kind.TRANSPOSE:
        value = value.transpose(op.perm)
    for axis, positions in enumerate(ranges_of(op) if is_slice else ()):
        value = value.take(positions or [], axis)
    if not value.dequantized:
        # Kernels copy the integers, and readers go by the result's own parameters.
        stored = value.stored.reshape(op.output.static_shape)
        return Constant(stored, value.dtype, op.output.quant)
    return value.reshape(op.output.static_shape)


def _in_storage_of(op: Op, value: Constant) -> Constant:
    """Copies of float16 weights are float16 weights again."""
    sources = [tensor.require_constant() for tensor in spec_of(op).data_of(op)]
    if spec_of(op).copies and all(source.dequantized and not source.quant for source in sources):
        return replace(sources[0], stored=value.stored.astype(sources[0].stored.dtype))
    return value
