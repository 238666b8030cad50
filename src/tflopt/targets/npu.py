"""An integer NPU: the Ethos-U55, as its compiler Vela sees a model. It is no target of its own."""

from math import prod

from tflopt.ir import Kind, Op, dims
from tflopt.ops import spec_of
from tflopt.ops.slices import index_of
from tflopt.ops.windows import windows_of
from tflopt.targets.kernels import Ban, Bans, Kernels

_TYPES = {
    "INT8 UINT8": "BATCH_MATMUL ELU GELU",
    "INT8 UINT8 INT16": """ABS ARG_MAX AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D EXP
        HARD_SWISH LEAKY_RELU LOG LOGISTIC MAXIMUM MAX_POOL_2D MEAN MINIMUM PACK PAD PADV2 PRELU
        QUANTIZE REDUCE_MAX REDUCE_MIN RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RESIZE_BILINEAR
        RESIZE_NEAREST_NEIGHBOR REVERSE_V2 RSQRT SLICE SOFTMAX SPLIT SPLIT_V SQUARED_DIFFERENCE
        STRIDED_SLICE TANH TILE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM UNPACK""",
    "INT8 UINT8 INT16 INT32": """ADD EXPAND_DIMS FULLY_CONNECTED MIRROR_PAD MUL NEG RESHAPE SQUEEZE
        SUB SUM TRANSPOSE""",
}
_LARGEST = 1 << 16


def _has_parameters(op: Op) -> bool:
    data = spec_of(op).data_of(op)
    return any(not (t.is_constant or t.is_variable or t in data) for t in op.operands)


def _long_stride(op: Op) -> bool:
    is_simple = op.kind is not Kind.DEPTHWISE_CONV_2D
    return any(
        w.stride > 3 and not (is_simple and w.dilation == 1 and w.padding == "VALID")
        for w in windows_of(op)
    )


def _odd_mean(op: Op) -> bool:
    shape, axes = dims.hints(op.input.shape), op.axes(1, op.input.rank)
    is_over_depth = op.input.rank - 1 in axes and op.input.rank > 2 and 1 not in shape[-3:]
    return prod(shape[:-3]) > 1 or is_over_depth or any(shape[axis] > 4096 for axis in axes)


def _odd_scaling(op: Op) -> bool:
    trim = int(op.options["align_corners"])
    before, after = (dims.hints(tensor.shape[1:3]) for tensor in (op.input, op.output))
    factors = {(new - trim) / max(old - trim, 1) for old, new in zip(before, after, strict=True)}
    is_centred = op.kind is Kind.RESIZE_BILINEAR and op.options["half_pixel_centers"]
    return before != (1, 1) and factors not in ([{2}] if is_centred else [{2}, {4}, {8}])


def _odd_step(op: Op) -> bool:
    steps = [part.step if isinstance(part, slice) else 1 for part in index_of(op)]
    return min(steps, default=1) < 0 or any(step != 1 for step in steps[:-3] + steps[-1:])


def _large_transpose(op: Op) -> bool:
    shape = dims.hints(op.input.shape)
    return prod(shape[:-3]) > 1 and prod(sorted(shape)[2:]) > _LARGEST


def _odd_upsampling(op: Op) -> bool:
    height, width = windows_of(op)
    sizes = zip((height, width), op.inputs[2].shape[1:3], strict=True)
    strides = {w.stride for w, size in sizes if (w.size, size, w.stride) != (1, 1, 1)}
    return strides not in (set(), {1}, {2})


_REFUSED = Bans(
    Ban("", "it is not quantized", lambda op: op.kind is not Kind.ARG_MAX and not op.output.quant),
    Ban("", "a parameter is computed", _has_parameters),
    Ban("ARG_MAX", "it has over 127 classes", lambda op: dims.hint(op.input.shape[-1]) > 127),
    Ban(
        "CONV_2D DEPTHWISE_CONV_2D MAX_POOL_2D AVERAGE_POOL_2D", "its stride is long", _long_stride
    ),
    Ban(
        "AVERAGE_POOL_2D",
        "its padded window is large",
        lambda op: any(w.padding == "SAME" and w.size > 8 for w in windows_of(op)),
    ),
    Ban("MEAN", "it reduces a batch, the channels or a long axis", _odd_mean),
    Ban("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "its factor is unusual", _odd_scaling),
    Ban("STRIDED_SLICE", "it steps backwards, or through batch or channels", _odd_step),
    Ban("TRANSPOSE", "it is too large", _large_transpose),
    Ban("TRANSPOSE_CONV", "its strides are unusual", _odd_upsampling),
)

judge = Kernels(_TYPES, _REFUSED)
