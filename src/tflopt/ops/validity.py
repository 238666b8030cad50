"""The operands that each operator must have, so that no pass or target has to ask."""

import re

from tflopt.ir import ABSENT, Kind, Op, Tensor
from tflopt.ops.table import spec_of

# One letter for each operand: i is an integer, x any value, and . may also be absent.
_FORMS = {
    "x": "SOFTMAX LOG_SOFTMAX L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION SQUEEZE UNPACK SHAPE "
    "RANK MAX_POOL_2D AVERAGE_POOL_2D L2_POOL_2D DEPTH_TO_SPACE SPACE_TO_DEPTH DENSIFY WHERE",
    "xi": "TRANSPOSE EXPAND_DIMS PAD MIRROR_PAD TILE BROADCAST_TO REVERSE_V2 GATHER GATHER_ND "
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR CUMSUM TOPK_V2",
    "xii": "SLICE SPLIT_V SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND",
    "xiii": "STRIDED_SLICE",
    "xx": "BATCH_MATMUL RMS_NORM",
    "xxx": "SELECT SELECT_V2 RANGE INSTANCE_NORM ROPE",
    "xx.?": "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED",
    "ixx.?": "TRANSPOSE_CONV",
    "x.?": "RESHAPE",
    "xix": "PADV2",
    "xxi": "DYNAMIC_UPDATE_SLICE",
    "ix": "SPLIT FILL EMBEDDING_LOOKUP",
    "x+": "CONCATENATION PACK ADD_N",
    "x.{19}(.{4})?": "UNIDIRECTIONAL_SEQUENCE_LSTM",
}
_FORM_OF = {Kind[name]: form for form, names in _FORMS.items() for name in names.split()}
_POSITIVE_OPTIONS = ("stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor")
# Old converters left a RESHAPE's shape without data, and did not mark an LSTM's state.
_OPERANDS_WITH_DATA = {Kind.RESHAPE: 1, Kind.UNIDIRECTIONAL_SEQUENCE_LSTM: 18}
_SEVERAL_RESULTS = (Kind.SPLIT, Kind.SPLIT_V, Kind.UNPACK, Kind.TOPK_V2)
_CHOOSE_THEIR_TYPE = (
    Kind.CAST, Kind.QUANTIZE, Kind.EMBEDDING_LOOKUP, Kind.BATCH_MATMUL, Kind.COMPLEX_ABS, Kind.REAL,
    Kind.IMAG, Kind.NON_MAX_SUPPRESSION_V4, Kind.NON_MAX_SUPPRESSION_V5, Kind.CUSTOM,
)  # fmt: skip


def defect(op: Op) -> str | None:
    """Why no kernel could take this operator, as far as its operands and callees show."""
    if not _fits_callees(op):
        return "does not fit the inputs and outputs of the subgraph that it calls"
    form = _form(op)
    if form is None:
        return None
    if not re.fullmatch(form.replace("x", "[iv]"), "".join(map(_letter, op.inputs))):
        return "has the wrong number or type of operands"
    needed = op.inputs[: _OPERANDS_WITH_DATA.get(op.kind)]
    if empty := [tensor for tensor in needed if tensor is not ABSENT and _is_void(tensor)]:
        return f"reads '{empty[0].name}', which has no data and which nothing computes"
    if not op.outputs or (len(op.outputs) > 1 and op.kind not in _SEVERAL_RESULTS):
        return f"has {len(op.outputs)} results"
    if small := [name for name in _POSITIVE_OPTIONS if op.options.get(name, 1) < 1]:
        return f"has a {small[0]} of {op.options[small[0]]}"
    weights = spec_of(op).weights
    filter_rank = 2 if op.kind is Kind.FULLY_CONNECTED else 4
    if (
        weights
        and (filter_ := op.inputs[weights.filter]).is_literal
        and filter_.rank != filter_rank
    ):
        return f"has a filter of rank {filter_.rank}"
    return None


def misstates_type(op: Op) -> bool:
    """Whether the file gives the result a type that the kernel would overwrite or refuse."""
    spec = spec_of(op)
    if spec.shape is None or op.kind in _CHOOSE_THEIR_TYPE:
        return False
    is_requantized = op.output.quant and spec.data_of(op)[0].quant
    return not is_requantized and op.output.dtype is not spec.result_type(op)


def _fits_callees(op: Op) -> bool:
    given, taken = len(op.inputs), len(op.outputs)
    ends = [(len(graph.inputs), len(graph.outputs)) for graph in op.subgraphs]
    match op.kind:
        case Kind.IF:
            return ends == [(given - 1, taken)] * 2
        case Kind.WHILE:
            return ends == [(given, 1), (given, given)] and taken == given
        case Kind.STABLEHLO_COMPOSITE:
            return ends == [(given, taken)]
    return True


def _is_void(tensor: Tensor) -> bool:
    """Whether it needs bytes, and neither the file, an operator nor the caller gives it any."""
    is_written = tensor.producer or tensor.is_input or tensor.is_variable
    needs_bytes = bool(tensor.dtype.bits) and 0 not in tensor.stored.get("shape", ())
    return needs_bytes and tensor.data is None and not (is_written or tensor.opaque)


def _form(op: Op) -> str | None:
    spec = spec_of(op)
    if op.kind in _FORM_OF or op.kind is Kind.CUSTOM:
        return _FORM_OF.get(op.kind)
    if spec.elementwise:
        return "xx" if spec.data is None else "x"
    return "xi" if spec.reduces else None


def _letter(tensor: Tensor) -> str:
    return "-" if tensor is ABSENT else "i" if tensor.dtype.is_integer else "v"
