"""Runs a plan over a model."""

from collections.abc import Iterable
from itertools import chain, islice

from tflopt.formats import drop_stale_metadata, note_stale_description
from tflopt.ir import Graph, Kind, Model
from tflopt.ir.calls import called_graphs
from tflopt.ops import spec_of
from tflopt.ops.inference import infer_shapes
from tflopt.rewrite.driver import remove_dead_code, run_step
from tflopt.rewrite.guards import guard, pin_guards
from tflopt.rewrite.plan import Step
from tflopt.rewrite.session import Session
from tflopt.targets.arena import enforce_arena


def run_plan(session: Session, steps: Iterable[Step], finish: Step) -> None:
    """The arena is judged whatever the level and the target, which only decide what is tried."""
    _run_steps(session, steps, finish)
    if (limit := session.settings.limits.max_arena) is not None:
        is_best_effort = session.settings.level == 3 and session.target.name == "micro"
        enforce_arena(session.model, limit, is_best_effort)


def _run_steps(session: Session, steps: Iterable[Step], finish: Step) -> None:
    """Takes each step only after the one before has run. With none, even dead code stays."""
    steps = iter(steps)
    first = list(islice(steps, 1))
    if not first and not finish.rules:
        return
    model = session.model
    called = set(called_graphs(model.ops))
    infer_shapes(model)
    remove_dead_code(session)
    for graph in model.graphs:
        pin_guards(graph)
    for step in chain(first, steps):
        run_step(session, step)
    if session.rewrites:
        guard(session)
    remove_uncalled(model, called)
    remove_dead_code(session)  # Nothing may go once a memory plan has numbered the tensors.
    loaded_metadata = list(model.metadata)  # A finishing rule may add a memory plan of its own.
    run_step(session, finish)
    if session.rewrites:
        drop_stale_metadata(model, loaded_metadata)
    if any(c.perm or c.before.dtype is not c.after.dtype for c in session.interface_changes):
        note_stale_description(model)


def remove_uncalled(model: Model, once_called: set[Graph]) -> None:
    """Drops graphs whose last caller a rewrite removed. Those that never had one stay."""
    if any(op.kind is Kind.CUSTOM and spec_of(op).side_effects for op in model.ops):
        return  # Its options may hold subgraph numbers.
    while orphans := once_called.difference(called_graphs(model.ops), model.entry_graphs):
        model.graphs = [graph for graph in model.graphs if graph not in orphans]
        once_called = once_called - orphans
