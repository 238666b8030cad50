"""Steers a model around two faults of LiteRT, which any rewrite may bring on by accident."""

from collections.abc import Callable, Iterator

from tflopt.errors import Refusal, TfloptError
from tflopt.ir import Graph, Kind, Op, Shape, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.kinds import RESHAPES
from tflopt.rewrite.builder import Builder
from tflopt.rewrite.editor import Editor
from tflopt.rewrite.rules import Rule, Scope
from tflopt.rewrite.session import Selected, Session
from tflopt.targets.in_place import OVERWRITTEN, premature_overwrites


def guard(session: Session) -> None:
    """Both faults depend on an operator's neighbours, so this comes after all rewrites."""
    for graph in session.model.graphs:
        for op in list(_raised_by_one_element(graph)):
            _apply(session, "(keep rank)", op, _keep_rank)
        while found := next(premature_overwrites(graph.ops), None):
            _apply(session, "(copy before overwrite)", found[0], _with_copied_operand, found[1])


def _apply(
    session: Session, name: str, op: Op, build: Callable[..., Tensor], *arguments: Tensor
) -> None:
    assert op.graph
    edit = Editor(session, Selected(Rule(build, (), Scope.OP), name, named=True))
    b = edit.builder(op.position)
    try:
        edit.replace(op.graph, {op.output: build(op, b, *arguments)}, b)
    except Refusal as refusal:
        problem = f"LiteRT would miscompute '{op.output.name}', and the remedy is refused"
        raise TfloptError(f"{problem}: {refusal}") from None


def pin_guards(graph: Graph) -> None:
    """The guards of an earlier run look like waste, and must stay."""
    for op in graph.ops:
        if op.kind in (Kind.RESHAPE, Kind.EXPAND_DIMS) and _keeps_rank(op):
            op.pinned = True
        if op.kind is Kind.SLICE and op.output.shape == op.input.shape:
            reader, view = op.output.sole_reader, op.input.made_by(*RESHAPES)
            if reader and reader.kind in OVERWRITTEN and view and not view.input.sole_reader:
                op.pinned = True


def _keeps_rank(op: Op) -> bool:
    reader, shape = op.output.sole_reader, op.output.shape
    if not (reader and _single_operand(reader, op.output)) or _repeatable_axes(shape):
        return False
    return op.input.rank < len(shape) and all(t.rank == len(shape) for t in reader.operands)


def _with_copied_operand(op: Op, b: Builder, operand: Tensor) -> Tensor:
    sizes = list(dims.signature(operand.shape))
    copy = b.op(Kind.SLICE, operand, [0] * operand.rank, sizes)
    inputs = (copy if tensor is operand else tensor for tensor in op.inputs)
    return b.clone(op, *inputs, shape=op.output.shape)


def _raised_by_one_element(graph: Graph) -> Iterator[Op]:
    """XNNPACK may merge such an operator into a table or a clamp, and forget the added axes."""
    for op in graph.ops:
        x = min(op.operands, key=lambda tensor: tensor.rank, default=None)
        is_raised = x and (single := _single_operand(op, x)) and x.rank < single.rank
        if is_raised and (op.output.is_output or op.output.readers):
            yield op


def _single_operand(op: Op, x: Tensor) -> Tensor | None:
    """The constant of one element that the operator combines with the real values of `x`."""
    is_binary = spec_of(op).elementwise and len(op.operands) == 2 and op.is_plain
    if not is_binary or x.is_constant or not (x.dtype.is_float or x.quant):
        return None
    return next((t for t in op.operands if t.is_constant and t.elements == 1), None)


def _repeatable_axes(shape: Shape) -> list[tuple[int, int]]:
    return [(size, axis) for axis, size in enumerate(shape) if isinstance(size, int) and size > 1]


def _keep_rank(op: Op, b: Builder) -> Tensor:
    """Repeats the constant along an axis. Without a fixed one, the other operand gets the axes."""
    x, single = sorted(op.operands, key=lambda tensor: tensor.rank)
    shape, avoided = op.output.shape, b.session.target.limits.avoided_ops
    if fixed := _repeatable_axes(shape):
        size, axis = min(fixed)
        old, new = single, b.constant(single.require_constant().take([0] * size, axis))
    elif dims.signature(shape).count(-1) < 2 and Kind.RESHAPE not in avoided:
        old, new = x, b.reshape(x, shape)
    else:
        old = new = x
        while new.rank < len(shape):
            new = b.op(Kind.EXPAND_DIMS, new, 0)
    return b.clone(op, *(new if tensor is old else tensor for tensor in op.inputs))
