"""From NCHW to NHWC, inside a graph and at its interface."""

from functools import partial

from tflopt.ir import Graph, Model, Op, Tensor
from tflopt.ir.perms import NCHW_TO_NHWC, invert, permute
from tflopt.ir.views import View
from tflopt.ops.axes import axes_of
from tflopt.passes.layout.flexible import Flexible
from tflopt.passes.movement.moves import MOVES
from tflopt.rewrite import Builder, Editor, Effect, declare, graph_rule, model_rule
from tflopt.rewrite.interface import change_input, change_output, chosen

declare(
    "convert_nchw_to_nhwc",
    "Runs NCHW operators in NHWC, between transposes for other passes to cancel.",
    named_only=True,
    once=True,
)
declare("nchw_to_nhwc_input_shape", "Callers pass inputs of rank 4 as NHWC, not NCHW.")
declare("nchw_to_nhwc_output_shape", "Callers get outputs of rank 4 as NHWC, not NCHW.")


@graph_rule("convert_nchw_to_nhwc", effect=Effect.ROUNDING)
def convert_operators(graph: Graph, edit: Editor) -> None:
    """Operators of rank 4 count as NCHW, unless they share a convolution's or a pool's layout."""
    settled = _already_channels_last(graph)
    for op in graph.ops:
        if op.graph and op not in settled and axes_of(op):
            edit.attempt(op, _converted)


def _converted(op: Op, b: Builder) -> list[Tensor] | None:
    flexible = Flexible.of(op)
    if flexible is None or len(flexible.frame.columns) != 4:
        return None
    largest = max(flexible.tensors, key=lambda tensor: (tensor.rank, tensor.elements))
    view = View.transposing(largest.shape, NCHW_TO_NHWC) if largest.rank == 4 else None
    way = view and flexible.following(flexible.tensors.index(largest), view, 4)
    return flexible.rebuild_alone(b, way) if way else None


def _already_channels_last(graph: Graph) -> set[Op]:
    waiting = [op for op in graph.ops if "stride_h" in op.options]
    found = set(waiting)
    for op in waiting:
        for tensor in (t for t in op.inputs + op.outputs if t.rank == 4 and not t.is_constant):
            for other in (tensor.producer, *tensor.readers):
                if other and other not in found and other.kind not in MOVES and axes_of(other):
                    found.add(other)
                    waiting.append(other)
    return found


@model_rule("nchw_to_nhwc_input_shape", effect=Effect.INTERFACE)
def take_channels_last(model: Model, edit: Editor) -> None:
    """The caller passes `x.transpose(0, 2, 3, 1)`."""
    for old in filter(_is_image, chosen(edit, "inputs")):
        new = Tensor("", old.dtype, permute(old.shape, NCHW_TO_NHWC), old.quant)
        change_input(edit, old, new, partial(_transposed, invert(NCHW_TO_NHWC)), NCHW_TO_NHWC)


@model_rule("nchw_to_nhwc_output_shape", effect=Effect.INTERFACE)
def give_channels_last(model: Model, edit: Editor) -> None:
    """The caller gets `y.transpose(0, 2, 3, 1)`."""
    for old in filter(_is_image, chosen(edit, "outputs")):
        change_output(edit, old, partial(_transposed, NCHW_TO_NHWC), NCHW_TO_NHWC)


def _is_image(tensor: Tensor) -> bool:
    is_per_axis = tensor.quant and tensor.quant.per_axis
    return tensor.ranked and tensor.rank == 4 and bool(tensor.dtype.bits) and not is_per_axis


def _transposed(perm: tuple[int, ...], b: Builder, x: Tensor) -> Tensor:
    return b.transpose(x, perm)
