"""Applies a set of rules until nothing changes."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache

from tflopt.errors import Refusal, TfloptError
from tflopt.ir import Graph, Kind, Op, Tensor
from tflopt.ir.tensor import buffer_of
from tflopt.rewrite.editor import Editor
from tflopt.rewrite.plan import Step
from tflopt.rewrite.rules import Effect, Scope, Stage
from tflopt.rewrite.session import Rewrite, Session

DEAD_CODE = "(dead code)"

_ByKind = Callable[[Kind], list[Editor]]

_MOST_SWEEPS = 200
_SPARE_GENERATIONS = 100
_FEW_READERS = 16


def run_step(session: Session, step: Step) -> None:
    """Sweeps until no rule has anything left to do.

    The cheap rules go first and after every change, so that the costly ones look less often.
    """
    editors = [Editor(session, selected) for selected in step.rules]
    local = [edit for edit in editors if edit.selected.rule.scope is Scope.OP]
    patterns = [edit for edit in local if edit.selected.rule.stage is Stage.RECOGNIZE]
    groups = [[edit] for edit in editors if edit not in local]
    on_revisit = _by_kind([] if step.once else local)
    if step.once or step.single_sweep:
        for group in (local, *groups):
            _sweep(session, group, on_revisit)
    else:
        groups[:0] = [[edit for edit in local if edit not in patterns], patterns]
        sweeps = 0
        while any(_sweep(session, group, on_revisit) for group in groups) or _recount(session):
            if (sweeps := sweeps + 1) > _MOST_SWEEPS:
                raise _cycle(session)
    session.after_step(session)


def _sweep(session: Session, group: list[Editor], on_revisit: _ByKind) -> bool:
    """Skips the rules that have seen the model as it is. Says whether anything changed."""
    start = len(session.rewrites)
    due = [edit for edit in group if session.swept_at.get(edit.selected) != start]
    for edit in due:
        session.swept_at[edit.selected] = start
        session.refusals.pop(edit.selected, None)
    if due and due[0].selected.rule.scope is Scope.OP:
        by_kind = _by_kind(due)
        for graph in list(session.model.graphs):
            _run_worklist(session, graph, by_kind, on_revisit)
    elif due:
        _run_wide_rule(due[0])
        if len(session.rewrites) > start:
            remove_dead_code(session)
    return len(session.rewrites) > start


def _recount(session: Session) -> bool:
    """Once a buffer has one user left, a rule that was refused may replace it without growth."""
    tensors = (tensor for graph in session.model.graphs for tensor in graph.tensors)
    buffers = {tensor: buffer_of(tensor.data) for tensor in tensors if tensor.data is not None}
    users = Counter(buffers.values())
    alone = [t for t, buffer in buffers.items() if t.shares_data and users[buffer] == 1]
    for tensor in alone:
        tensor.shares_data = False
    for selected in session.refusals if alone else ():
        session.swept_at.pop(selected, None)
    return bool(alone)


def _by_kind(editors: list[Editor]) -> _ByKind:
    return cache(lambda kind: [edit for edit in editors if kind in edit.selected.rule.kinds])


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


def _run_worklist(session: Session, graph: Graph, first: _ByKind, on_revisit: _ByKind) -> None:
    """Goes through the graph in order, and after each change through its neighbours first."""
    waiting = {op: first(op.kind) for op in reversed(graph.ops) if first(op.kind)}
    generations: dict[Op, int] = {}
    oldest = len(graph.ops) + _SPARE_GENERATIONS
    while waiting:
        op, editors = waiting.popitem()
        if op.graph is None:
            continue
        is_plain, is_fused = op.is_plain, op.activation != "NONE"
        outputs = op.outputs
        for edit in editors:
            rule = edit.selected.rule
            if not rule.any_op and (not is_plain or (is_fused and not rule.fused)):
                continue
            added = edit.attempt(op, rule.function)
            if added is None:
                continue
            generations.update(dict.fromkeys(added, generations.get(op, 0) + 1))
            if generations.get(op, 0) > oldest:
                raise _cycle(session)
            nearby = [*_neighbours(op.inputs + outputs), *reversed(added)]
            waiting |= {other: on_revisit(other.kind) for other in nearby if on_revisit(other.kind)}
            break


def _neighbours(tensors: tuple[Tensor, ...]) -> Iterator[Op]:
    """Those whose match may have changed. A later sweep finds any that this misses."""
    for tensor in tensors:
        if tensor.graph and tensor.graph.reader_count(tensor) <= _FEW_READERS:
            yield from tensor.readers


def _cycle(session: Session) -> TfloptError:
    recent = sorted({f"{r.pass_name} ({r.rule})" for r in session.rewrites[-20:]})
    return TfloptError(f"these rules keep undoing each other: {', '.join(recent)}; --skip one")
