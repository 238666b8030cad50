"""Keeps LiteRT from overwriting a tensor that is still needed, by a copy in the right place."""

from tflopt.errors import Refusal, TfloptError
from tflopt.ir import Graph, Kind, Op, Tensor, dims
from tflopt.ops.kinds import RESHAPES
from tflopt.rewrite.builder import Builder
from tflopt.rewrite.editor import Editor
from tflopt.rewrite.rules import Rule, Scope
from tflopt.rewrite.session import Selected, Session
from tflopt.targets.in_place import OVERWRITTEN, premature_overwrites


def guard_overwrites(session: Session) -> None:
    """Any rewrite that adds or drops a reader can set the trap, so this comes after them all."""
    rule = Rule(_with_copied_operand, (), Scope.OP)
    edit = Editor(session, Selected(rule, "(copy before overwrite)", named=True))
    for graph in session.model.graphs:
        while found := next(premature_overwrites(graph.ops), None):
            op, operand = found
            b = edit.builder(op.position)
            try:
                edit.replace(graph, {op.output: _with_copied_operand(op, operand, b)}, b)
            except Refusal as refusal:
                raise TfloptError(f"LiteRT would overwrite '{operand.name}': {refusal}") from None


def pin_guards(graph: Graph) -> None:
    """The copies of an earlier run look like no-ops, and must stay."""
    for op in graph.ops:
        if op.kind is Kind.SLICE and op.output.shape == op.input.shape:
            reader, view = op.output.sole_reader, op.input.made_by(*RESHAPES)
            if reader and reader.kind in OVERWRITTEN and view and not view.input.sole_reader:
                op.pinned = True


def _with_copied_operand(op: Op, operand: Tensor, b: Builder) -> Tensor:
    sizes = list(dims.signature(operand.shape))
    copy = b.op(Kind.SLICE, operand, [0] * operand.rank, sizes)
    inputs = (copy if tensor is operand else tensor for tensor in op.inputs)
    return b.clone(op, *inputs, shape=op.output.shape)
