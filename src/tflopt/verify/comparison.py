"""One comparison from start to end: how the files are matched, and what the results amount to."""

from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx

from tflopt.errors import ModelsDifferError
from tflopt.formats import load
from tflopt.ir import Kind, Model, Origin, Tensor
from tflopt.ir.calls import with_callees
from tflopt.ops.inference import infer_shapes
from tflopt.passes.circle.expand import EXPANDABLE
from tflopt.rewrite.session import Session
from tflopt.runtime.child import Child
from tflopt.verify.blame import History
from tflopt.verify.context import Context
from tflopt.verify.entry import Entry
from tflopt.verify.interface import entry_pairs
from tflopt.verify.matching import Matcher, Matching
from tflopt.verify.runner import Runner
from tflopt.verify.samples import read_inputs
from tflopt.verify.standins import repair, stand_in
from tflopt.verify.verdict import Unchecked, Verdict

_MOST_REMATCHES = 4
_REPAIRED = "LiteRT can miscompute the original, so the result was compared with what it means"


def verify(
    original: Path,
    candidate: Path,
    child: Child,
    session: Session | None = None,
    inputs: Path | None = None,
) -> Verdict:
    """Raises `ModelsDifferError`, or says what was compared and what could not be.

    `session` is the run that made `candidate` from `original`. `inputs` is an .npz file.
    """
    before, after = load(original), load(candidate)
    given = read_inputs(inputs, before) if inputs else {}
    originals = _trace_origins(before, after, session) if session else None
    history, pairs = History(session, after), entry_pairs(before, after, session)
    counts = before.op_counts()
    is_repaired = False
    if session and session.rewrites:
        infer_shapes(before)  # Guards and noise must fit the true shapes, and not stale ones.
        is_repaired = repair(before, child)
    source = stand_in(before, original, child)
    sources = before if is_repaired else source, stand_in(after, candidate, child)
    size = max(original.stat().st_size, candidate.stat().st_size)
    with TemporaryDirectory(prefix="tflopt-") as folder:
        runner = Runner(child, Path(folder), size)
        distrusted: set[Tensor] = set()
        for _ in range(_MOST_REMATCHES):
            context = Context(before, after, session, history, runner)
            matcher = Matcher(originals, distrusted)
            entries = [Entry(context, Matching(matcher, pair), sources) for pair in pairs]
            for entry in entries:
                entry.check(given)
            if not (misnamed := _between(set(context.faults)) - distrusted):
                break
            distrusted |= misnamed
    replaced = counts - before.op_counts()
    if names := [name for name in replaced if name.startswith("CUSTOM") or name in EXPANDABLE]:
        context.verdict.note(f"the original's {', '.join(names)} ran as tflopt spells it out")
    if is_repaired:
        context.verdict.note(_REPAIRED)
    return _conclude(context, entries)


def _trace_origins(before: Model, after: Model, session: Session) -> dict[Origin, Tensor]:
    """Gives the written tensors the origins that they had in memory."""
    for written, graph in zip(after.graphs, session.model.graphs, strict=True):
        for tensor, source in zip(written.tensors, graph.tensors, strict=True):
            tensor.origin = source.origin
    return {t.origin: t for graph in before.graphs for t in graph.tensors if t.origin}


def _between(failed: set[Tensor]) -> set[Tensor]:
    """The tensors from one that differs up to, but without, a later one that differs.

    A name that holds other values fails twice: where it is made, and where its readers are given
    the original's values instead. A fault fails only once.
    """
    between: set[Tensor] = set()
    for graph in {tensor.graph for tensor in failed if tensor.graph}:
        starts = [tensor for tensor in failed if tensor.graph is graph]
        makers = [tensor.producer for tensor in starts if tensor.producer]
        later = {node for layer in nx.bfs_layers(graph.dag, starts) for node in layer}
        earlier = nx.bfs_layers(graph.dag.reverse(copy=False), makers)
        between.update(
            n for layer in earlier for n in layer if n in later and isinstance(n, Tensor)
        )
    return between


def _conclude(context: Context, entries: list[Entry]) -> Verdict:
    verdict = context.verdict
    outputs = [entry.outputs for entry in entries]
    problems = [problem for entry in entries for problem in entry.problems]
    do_agree = all(o.has_run and o.are_close and o.telling.issuperset(o.links) for o in outputs)
    if context.faults and not do_agree:
        problems.insert(0, next(iter(context.faults.values())).message)
    if problems:
        raise ModelsDifferError(problems[0])
    verdict.outputs = sum(len(check.telling) for check in outputs)
    if not verdict.outputs and all(entry.regions.matching.is_identical for entry in entries):
        verdict.note("both files have the same operators and weights")
    for check in dict.fromkeys(check for entry in entries for check in entry.regions.walk()):
        unproven = set(check.unproven())
        for region in check.regions:
            reason = check.progress[region].reason
            if any(op.kind is Kind.IF for op in with_callees(region.new_ops)):
                verdict.note(f"only the IF branches that ran were compared for '{region.name}'")
            if any(link.new in context.faults for link in region.targets):
                reason = "it holds other values under the same name, but the outputs agree"
            elif region not in unproven:
                verdict.regions += 1
                continue
            verdict.unchecked.append(Unchecked(region.name, check.blames[region].passes, reason))
    return verdict
