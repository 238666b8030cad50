"""What Micro's kernels do with memory."""

from tflopt.ir import DType, Kind, Op, Tensor, dims
from tflopt.ops import spec_of

# Each reads an element before it writes the one at the same position, and never goes back. That
# holds for the reference kernels and for CMSIS-NN's ADD, MUL, MAXIMUM and MINIMUM.
_IN_PLACE_NAMES = """ABS ADD CEIL COS DIV ELU EXP FLOOR HARD_SWISH LEAKY_RELU LOG LOGISTIC MAXIMUM
    MINIMUM MUL NEG PRELU QUANTIZE RELU RELU6 ROUND RSQRT SIN SQRT SQUARE SQUARED_DIFFERENCE SUB
    TANH"""
IN_PLACE = tuple(Kind[name] for name in _IN_PLACE_NAMES.split())

_INT, _POINTER = 4, 8
OPERATOR_RECORD, _CHANNEL_RECORD = 128, 8


def is_view(op: Op) -> bool:
    """Whether the kernel does nothing when its result has its input's address."""
    return op.kind is Kind.RESHAPE and op.input.nbytes == op.output.nbytes


def overwritable(op: Op) -> list[Tensor]:
    """The operands at whose address the kernel can write its result."""
    if op.kind not in IN_PLACE:
        return []
    # A compiler must assume that a byte aliases any type, but not so a wider result.
    result = op.output
    alike = (t for t in op.operands if t.dtype is result.dtype or result.dtype.bits == 8)
    return [t for t in alike if t.elements == result.elements and t.nbytes >= result.nbytes]


def scratch_sizes(op: Op) -> list[int]:
    """The buffers that the reference kernel asks for while it runs, on a 64-bit host."""
    spec = spec_of(op)
    if op.kind is Kind.TRANSPOSE_CONV:
        accumulator = {DType.INT8: 4, DType.INT16: 8}.get(op.output.dtype, 0)
        return [op.output.elements * accumulator]
    if spec.weights and op.inputs[spec.weights.filter].dtype is DType.INT4:
        return [op.inputs[spec.weights.filter].elements]
    if spec.reduces and op.kind not in (Kind.ARG_MAX, Kind.ARG_MIN):
        has_sums = op.kind in (Kind.MEAN, Kind.SUM) and not op.input.dtype.is_float
        counts = op.output.elements * has_sums, op.input.rank, op.inputs[1].elements
        return [_INT * count for count in counts]
    if op.kind is Kind.MIRROR_PAD:
        return [_INT * op.input.rank] * 2
    if op.kind is Kind.ADD_N:
        return [_POINTER * len(op.inputs)]
    if op.kind is Kind.UNIDIRECTIONAL_SEQUENCE_LSTM:
        return [op.inputs[19].nbytes] * 4  # Each is like the cell state.
    if op.kind is Kind.SVDF:
        activations = dims.hint(op.input.shape[0]) * dims.hint(op.inputs[1].shape[0])
        return [_INT * activations, _INT * op.output.elements * (not op.input.dtype.is_float)]
    if op.custom_code == "TFLite_Detection_PostProcess":
        return _detection_scratch(op)
    return []


def _detection_scratch(op: Op) -> list[int]:
    boxes, detections = dims.hint(op.input.shape[1]), op.outputs[1].elements
    classes = dims.hint(op.inputs[1].shape[-1])
    per_box = [4, 1, 1, 1, *[detections] * 3, max(classes, detections), min(boxes, detections)]
    return [boxes, _INT * op.inputs[1].elements, *(_INT * boxes * count for count in per_box)]


def persistent_bytes(op: Op) -> int:
    """Roughly what one more such operator takes from the arena outside its planned part."""
    has_multipliers = spec_of(op).weights and op.output.quant
    channels = dims.hint(op.output.shape[-1]) if has_multipliers else 0
    return OPERATOR_RECORD + _CHANNEL_RECORD * channels
