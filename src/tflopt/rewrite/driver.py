"""Applies a set of rules until nothing changes."""

from collections import defaultdict
from collections.abc import Iterator

from tflopt.errors import Refusal, TfloptError
from tflopt.ir import Graph, Kind, Op
from tflopt.rewrite.editor import Editor
from tflopt.rewrite.plan import Step
from tflopt.rewrite.rules import Effect, Scope
from tflopt.rewrite.session import Rewrite, Session

DEAD_CODE = "(dead code)"

_MOST_SWEEPS = 100
_SPARE_GENERATIONS = 100
_FEW_READERS = 4


def run_step(session: Session, step: Step) -> None:
    """Sweeps until a sweep changes nothing."""
    editors = [Editor(session, selected) for selected in step.rules]
    by_kind: dict[Kind, list[Editor]] = defaultdict(list)
    for edit in editors:
        for kind in edit.selected.rule.kinds:
            by_kind[kind].append(edit)
    wide = [edit for edit in editors if edit.selected.rule.scope is not Scope.OP]
    for _ in range(_MOST_SWEEPS):
        before = len(session.rewrites)
        session.refusals.clear()
        for graph in list(session.model.graphs) if by_kind else ():
            _run_worklist(session, graph, by_kind, step.once)
        for edit in wide:
            count = len(session.rewrites)
            _run_wide_rule(edit)
            if len(session.rewrites) > count:
                remove_dead_code(session)
        if step.once or step.single_sweep or len(session.rewrites) == before:
            session.after_step(session)
            return
    raise _cycle(session)


def remove_dead_code(session: Session) -> None:
    for graph in session.model.graphs:
        size = len(graph.dag)
        removed = tuple(op.serial for op in graph.remove_dead())
        if len(graph.dag) < size:
            session.rewrites.append(Rewrite(DEAD_CODE, DEAD_CODE, Effect.EXACT, graph, removed))


def _run_wide_rule(edit: Editor) -> None:
    rule, model = edit.selected.rule, edit.session.model
    for subject in [model] if rule.scope is Scope.MODEL else list(model.graphs):
        try:
            rule.function(subject, edit)
        except Refusal as refusal:
            edit.refused(str(refusal))


def _run_worklist(
    session: Session, graph: Graph, by_kind: dict[Kind, list[Editor]], once: bool
) -> None:
    """Goes through the graph in order, and after each change through its neighbours first."""
    waiting = dict.fromkeys(op for op in reversed(graph.ops) if op.kind in by_kind)
    generations: dict[Op, int] = {}
    oldest = len(graph.ops) + _SPARE_GENERATIONS
    while waiting:
        op, _ = waiting.popitem()
        if op.graph is None or op.kind not in by_kind:
            continue
        is_plain, is_fused = op.is_plain, op.activation != "NONE"
        neighbours = list(_neighbours(op))
        for edit in by_kind[op.kind]:
            rule = edit.selected.rule
            if not rule.any_op and (not is_plain or (is_fused and not rule.fused)):
                continue
            added = edit.attempt(op, rule.function)
            if added is None:
                continue
            generations.update(dict.fromkeys(added, generations.get(op, 0) + 1))
            if generations.get(op, 0) > oldest:
                raise _cycle(session)
            if not once:
                waiting.update(dict.fromkeys([*neighbours, *reversed(added)]))
            break


def _neighbours(op: Op) -> Iterator[Op]:
    """Those whose match may change when `op` goes. A later sweep finds any that this misses."""
    for tensor in op.outputs:
        yield from tensor.readers
    for tensor in op.inputs:
        if tensor.graph and tensor.producer and tensor.graph.reader_count(tensor) <= _FEW_READERS:
            yield from tensor.readers


def _cycle(session: Session) -> TfloptError:
    recent = sorted({f"{r.pass_name} ({r.rule})" for r in session.rewrites[-20:]})
    return TfloptError(f"these rules keep undoing each other: {', '.join(recent)}; --skip one")
