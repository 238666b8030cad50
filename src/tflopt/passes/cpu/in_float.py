"""Runs single quantized and hybrid operators in float, where those kernels are faster."""

from collections.abc import Iterator

import numpy as np

from tflopt.ir import ABSENT, DType, Kind, Op, Tensor
from tflopt.ops import spec_of
from tflopt.ops.hybrid import is_hybrid
from tflopt.ops.kinds import LAYERS
from tflopt.passes.affine.layers import Layer
from tflopt.passes.cpu.choice import cpu_rule
from tflopt.passes.cpu.layers import border_of
from tflopt.rewrite import Builder, declare
from tflopt.rewrite.match import only_moves
from tflopt.targets.cpu_support import is_eight_bit

declare(
    "use_float_kernels",
    "Runs a quantized or hybrid operator in float where that is faster; weights keep their type.",
    inverse=["use_quantized_kernels"],
)

FLOAT = (DType.FLOAT32, None)
_COARSEST_STEP = 0.05
"""Beyond it, the steps of an int16 gate show in its result, and at last its kernel overflows."""
POOLS = (Kind.AVERAGE_POOL_2D, Kind.MAX_POOL_2D)
# Those with a pole are left out: quantizing an infinity is not defined.
ARITHMETIC = (
    *LAYERS, *POOLS, Kind.ABS, Kind.ADD, Kind.BATCH_MATMUL, Kind.GELU, Kind.HARD_SWISH,
    Kind.LEAKY_RELU, Kind.LOGISTIC, Kind.MEAN, Kind.MUL, Kind.PRELU, Kind.RELU, Kind.RELU6,
    Kind.RELU_N1_TO_1, Kind.RESIZE_BILINEAR, Kind.SOFTMAX, Kind.SQUARED_DIFFERENCE, Kind.SUB,
    Kind.SUM, Kind.TANH,
)  # fmt: skip


@cpu_rule("use_float_kernels", on=ARITHMETIC, level=2)
def dequantize_around(op: Op, b: Builder) -> Iterator[Tensor]:
    """DEQUANTIZE, the float operator, QUANTIZE. XNNPACK makes one table of a unary 8-bit one."""
    if is_eight_bit(op.output) and has_float_twin(op):
        data = {tensor: dequantized(b, tensor) for tensor in dict.fromkeys(spec_of(op).data_of(op))}
        if op.kind in LAYERS and (pad := border_of(op.input)):
            data[op.input] = b.op(Kind.PAD, dequantized(b, pad.input), pad.inputs[1])
        yield b.op(Kind.QUANTIZE, in_float(b, op, data)[0], like=op.output)


@cpu_rule("use_float_kernels", on=LAYERS, level=2)
def dequantize_weights(op: Op, b: Builder) -> Iterator[Tensor]:
    """A hybrid layer stops quantizing its input. XNNPACK decodes the weights once, at load."""
    if is_hybrid(op) and has_float_twin(op):
        yield in_float(b, op, {})[0]


def has_float_twin(op: Op) -> bool:
    """Whether the float operator computes what the quantized one approximates."""
    spec = spec_of(op)
    is_tabled = op.kind in (Kind.LOGISTIC, Kind.TANH) and op.input.dtype is DType.INT16
    if is_tabled and op.input.quant and op.input.quant.scale > 2**16 / (3 * 4096):
        return False  # The kernel overflows as it scales a large input for its table.
    if spec.weights:
        weights, bias = op.inputs[spec.weights.filter], op.optional(spec.weights.bias)
        is_plain = weights.dtype in (DType.INT8, DType.UINT8) and weights.quant is not None
        is_stored = weights.is_literal and not weights.stored.get("sparsity")
        is_default = op.options.get("weights_format", "DEFAULT") == "DEFAULT"
        if not (is_plain and is_stored and is_default and (not bias or bias.is_constant)):
            return False
    if op.kind in (Kind.LOGISTIC, Kind.TANH) and op.input.dtype is DType.INT16:
        return op.input.quant is not None and op.input.quant.scale <= _COARSEST_STEP
    if spec.copies or op.kind in (*POOLS, Kind.RESIZE_BILINEAR):
        return only_moves(op)
    return is_hybrid(op) or all(t.quant and not t.quant.per_axis for t in spec.data_of(op))


def dequantized(b: Builder, tensor: Tensor) -> Tensor:
    """XNNPACK tabulates only around a plain scalar, and decodes only 8-bit constants at load."""
    if tensor.is_constant and (tensor.elements == 1 or tensor.dtype is DType.INT16):
        return b.constant(tensor.require_constant().real)
    return b.op(Kind.DEQUANTIZE, tensor)


def in_float(b: Builder, op: Op, floats: dict[Tensor, Tensor]) -> tuple[Tensor, ...]:
    """`op` on the float versions of its data."""
    inputs = [floats.get(tensor, tensor) for tensor in op.inputs]
    if weights := spec_of(op).weights:
        inputs[weights.filter] = b.op(Kind.DEQUANTIZE, op.inputs[weights.filter])
        if op.output.quant and inputs[weights.bias :] not in ([], [ABSENT]):
            inputs[weights.bias] = b.constant(Layer(op).bias_values.astype(np.float32))
    plain = {"quantized_bias_type": "FLOAT32", "asymmetric_quantize_inputs": False}
    options = {name: plain.get(name, value) for name, value in op.options.items()}
    shapes = [tensor.shape for tensor in op.outputs]
    return b.multi_op(op.kind, *inputs, likes=[FLOAT] * len(shapes), shapes=shapes, **options)
