"""Drops channels that every layer after them multiplies by zero, as training often leaves them."""

from collections.abc import Iterator

import numpy as np
from networkx.utils import UnionFind

from tflopt.ir import Array, Graph, Kind, Op, Tensor
from tflopt.ops import spec_of
from tflopt.ops.hybrid import is_hybrid
from tflopt.ops.operands import reduced_axes
from tflopt.passes.cpu.choice import fastest
from tflopt.passes.cpu.layers import is_grouped
from tflopt.rewrite import Builder, Editor, Effect, Refusal, Stage, declare, graph_rule

declare("remove_unread_channels", "Drops the channels whose weights are zero in all their readers.")

_SPATIAL = (
    Kind.AVERAGE_POOL_2D, Kind.DEPTHWISE_CONV_2D, Kind.MAX_POOL_2D, Kind.PAD, Kind.RESIZE_BILINEAR,
    Kind.RESIZE_NEAREST_NEIGHBOR, Kind.TILE,
)  # fmt: skip
_LOOK = 64


@graph_rule("remove_unread_channels", effect=Effect.ROUNDING, stage=Stage.LOWER, targets=("cpu",))
def remove_unread_channels(graph: Graph, edit: Editor) -> None:
    """Tensors that carry the same channels lose them together, and so do the layers around them."""
    for group in reversed(_groups(graph)):
        try:
            if (kept := _read_channels(group)) is not None:
                b = edit.builder(0)
                edit.replace(graph, fastest([_narrowed(b, group, kept)], b), b)
        except Refusal as refusal:
            edit.refused(str(refusal))


def _groups(graph: Graph) -> list[list[Tensor]]:
    """Each in execution order. Operators that keep channels apart join their tensors."""
    sets: UnionFind[Tensor] = UnionFind()
    for op in filter(_is_channelwise, graph.ops):
        sets.union(op.output, *_carriers(op))
    groups: dict[Tensor, list[Tensor]] = {}
    for tensor in (*graph.inputs, *(tensor for op in graph.ops for tensor in op.outputs)):
        if not tensor.is_constant:
            groups.setdefault(sets[tensor], []).append(tensor)
    return list(groups.values())


def _is_channelwise(op: Op) -> bool:
    spec = spec_of(op)
    if not (op.is_plain and len(op.outputs) == 1 and op.inputs and op.output.rank):
        return False
    if spec.elementwise:
        return not any(t.quant and t.quant.per_axis for t in op.inputs) and bool(_carriers(op))
    if not all(tensor.constant for tensor in op.operands[1:]):
        return False
    if spec.reduces:
        return op.input.rank - 1 not in reduced_axes(op)
    return op.kind in _SPATIAL and op.input.shape[-1] == op.output.shape[-1]


def _carriers(op: Op) -> list[Tensor]:
    """The computed operands that have the result's channels. A condition is one too."""
    spec = spec_of(op)
    data = op.operands if spec.elementwise else spec.data_of(op)
    return [t for t in data if not t.is_constant and t.shape[-1:] == op.output.shape[-1:]]


def _is_dense(op: Op | None) -> bool:
    if not (op and op.kind in (Kind.CONV_2D, Kind.FULLY_CONNECTED) and op.is_plain):
        return False
    is_ordinary = op.options.get("weights_format", "DEFAULT") == "DEFAULT" and not is_hybrid(op)
    return is_ordinary and not is_grouped(op) and all(t.is_constant for t in op.operands[1:])


def _read_channels(group: list[Tensor]) -> Array | None:
    """None if all are read, or if something other than a layer makes or reads them."""
    members = set(group)
    readers = [op for t in group for op in t.readers if not members.issuperset(op.outputs)]
    readers += [op for t in group for op in t.readers if not _is_channelwise(op)]
    makers = (tensor.producer for tensor in group)
    if not readers or any(tensor.is_output for tensor in group) or not all(map(_is_dense, readers)):
        return None
    if not all(op and (_is_dense(op) or _is_channelwise(op)) for op in makers):
        return None
    is_read = np.zeros(1, bool)
    for count in (_LOOK, None):  # A few filters nearly always show that all channels are read.
        for op in readers:
            is_read = is_read | _nonzero_columns(op, count)
        if is_read.all():
            return None
    return np.flatnonzero(is_read) if is_read.any() else np.zeros(1, int)


def _nonzero_columns(layer: Op, count: int | None) -> Array:
    weights = layer.inputs[1].require_constant()
    if count is not None:
        weights = weights.take(range(min(count, weights.shape[0])), 0)
    return np.asarray(weights.real.reshape(-1, weights.shape[-1]).any(0))


def _narrowed(b: Builder, group: list[Tensor], kept: Array) -> dict[Tensor, Tensor]:
    members, narrow = set(group), dict[Tensor, Tensor]()
    makers = [tensor.producer for tensor in group if tensor.producer]
    exits = dict.fromkeys(op for t in group for op in t.readers if op.output not in members)
    for op in (*makers, *exits):
        b.position = op.position
        operands = _narrow_operands(b, op, narrow, kept, op.output in members)
        narrow[op.output] = b.clone(op, *operands)
        if op.output in members:
            b.stands_for_channels(narrow[op.output], op.output, kept.tolist())
    return {op.output: narrow[op.output] for op in exits}


def _narrow_operands(
    b: Builder, op: Op, narrow: dict[Tensor, Tensor], kept: Array, is_member: bool
) -> Iterator[Tensor]:
    spec = spec_of(op)
    for index, tensor in enumerate(op.inputs):
        axes = []
        if spec.weights and index:
            axes += [-1] * (index == 1 and _is_dense(op) and op.input in narrow)
            axes += [spec.weights.output_axis if index == 1 else -1] * is_member
        elif spec.elementwise and tensor.is_constant and tensor.shape[-1:] == op.output.shape[-1:]:
            axes = [-1]
        if axes and tensor.is_constant:
            constant = tensor.require_constant()
            for axis in axes:
                constant = constant.take(kept, axis)
            yield b.constant(constant)
        else:
            yield narrow.get(tensor, tensor)
