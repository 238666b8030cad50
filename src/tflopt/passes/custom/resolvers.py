"""For each TensorFlow operator whose meaning is known, how built-in operators compute it."""

from collections.abc import Callable, Sequence

from tflopt.ir import DType, Kind, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.attributes import attributes
from tflopt.ops.custom import EQUALS, as_builtin, tensorflow_name
from tflopt.ops.inference import MALFORMED
from tflopt.passes.custom.argmax_pool import max_pool_with_argmax
from tflopt.rewrite import Builder, Refusal

# Abramowitz and Stegun, formula 7.1.26. Its error is below 1.5e-7.
_ERF_SLOPE = 0.3275911
_ERF_COEFFICIENTS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)


def resolve(op: Op, b: Builder) -> Sequence[Tensor] | None:
    """Built-in operators in place of one of TensorFlow's, if there is a resolver for it."""
    resolver = _RESOLVERS.get(tensorflow_name(op))
    try:
        return resolver(op, b) if resolver else None
    except MALFORMED as error:
        raise Refusal(f"{op.type_name} lacks the operands that TensorFlow defines") from error


def _equal(op: Op, b: Builder, inputs: Sequence[Tensor] | None = None) -> Sequence[Tensor]:
    twin, equal = as_builtin(op), EQUALS[tensorflow_name(op)]
    data = spec_of(twin).data_of(twin)
    typed = [*data, op.output] if twin.kind is Kind.CAST else data
    if any(tensor.dtype not in equal.types for tensor in typed) and not _is_quantized_add(twin):
        raise Refusal(f"{twin.kind} does not take this type")
    if max(tensor.rank for tensor in op.inputs + op.outputs) > equal.max_rank:
        raise Refusal(f"{twin.kind} does not take this rank")
    shapes = [tensor.shape for tensor in op.outputs]
    operands = inputs or twin.inputs
    return b.multi_op(twin.kind, *operands, likes=op.outputs, shapes=shapes, **twin.options)


def _is_quantized_add(op: Op) -> bool:
    is_uniform = all(t.quant and t.dtype is op.output.dtype for t in op.inputs + op.outputs)
    return op.kind is Kind.ADD and is_uniform and op.output.dtype.bits in (8, 16)


def _add(op: Op, b: Builder) -> Sequence[Tensor]:
    """ADD broadcasts by itself, where the other operand has the sizes that are missing."""
    inputs = list(op.inputs)
    for index in (0, 1):
        maker = inputs[index].made_by(Kind.BROADCAST_TO, Kind.CUSTOM)
        if maker and (maker.kind is Kind.BROADCAST_TO or tensorflow_name(maker) == "BroadcastTo"):
            fits = dims.broadcast(maker.input.shape, inputs[1 - index].shape) == op.output.shape
            if fits and maker.input.quant == maker.output.quant:
                inputs[index] = maker.input
    return _equal(op, b, inputs)


def _matmul(op: Op, b: Builder) -> Sequence[Tensor]:
    (left, right), given = op.inputs, attributes(op)
    is_uint8 = all(t.dtype is DType.UINT8 and t.quant for t in op.inputs + op.outputs)
    if not (is_uint8 or left.dtype is right.dtype is DType.FLOAT32):
        raise Refusal("FULLY_CONNECTED does not take this type")
    if left.rank != 2 or right.rank != 2:
        raise Refusal("MatMul takes two matrices")
    rows = b.transpose(left, (1, 0)) if given.get("transpose_a") else left
    weights = right if given.get("transpose_b") else b.transpose(right, (1, 0))
    result = op.output
    return [b.op(Kind.FULLY_CONNECTED, rows, weights, None, like=result, shape=result.shape)]


def _erf(op: Op, b: Builder) -> Sequence[Tensor]:
    x = op.input
    if x.dtype is not DType.FLOAT32:
        raise Refusal("only a FLOAT32 Erf is spelled out")
    t = b.op(Kind.DIV, 1.0, b.add(b.mul(b.op(Kind.ABS, x), _ERF_SLOPE), 1))
    polynomial = b.mul(t, _ERF_COEFFICIENTS[0])
    for coefficient in _ERF_COEFFICIENTS[1:]:
        polynomial = b.mul(b.add(polynomial, coefficient), t)
    tail = b.mul(polynomial, b.op(Kind.EXP, b.op(Kind.NEG, b.op(Kind.SQUARE, x))))
    return [b.mul(b.op(Kind.SIGN, x), b.op(Kind.SUB, 1.0, tail))]


_RESOLVERS: dict[str, Callable[[Op, Builder], Sequence[Tensor]]] = {
    **dict.fromkeys(EQUALS, _equal),
    "AddV2": _add,
    "Erf": _erf,
    "MatMul": _matmul,
    "MaxPoolWithArgmax": max_pool_with_argmax,
}
