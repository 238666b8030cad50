"""One comparison from start to end: how the files are matched, and what the results amount to."""

from collections.abc import Iterator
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
from tflopt.verify.losses import LossNotRepeated, repeat_losses
from tflopt.verify.matching import Matcher, Matching
from tflopt.verify.regional import RegionCheck
from tflopt.verify.runner import Runner
from tflopt.verify.standins import repair, stand_in
from tflopt.verify.user_data import read_inputs
from tflopt.verify.verdict import Unchecked, Verdict

_MOST_REMATCHES = 4
_RELATIVE = {Kind.ARG_MAX, Kind.ARG_MIN, Kind.SOFTMAX, Kind.LOG_SOFTMAX}
"""These give the same results for operands that are shifted, and some for scaled ones."""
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
    verdict, shared = _compare(original, candidate, child, session, inputs)
    if session and shared:
        try:
            unchecked = _compare(original, candidate, child, session, inputs, True)[0].unchecked
        except LossNotRepeated:
            unchecked = shared
        known = {region.tensor for region in verdict.unchecked}
        more = [region for region in unchecked if region.tensor not in known]
        verdict.regions = max(verdict.regions - len(more), 0)
        verdict.unchecked += more
    return verdict


def _compare(
    original: Path,
    candidate: Path,
    child: Child,
    session: Session | None,
    inputs: Path | None,
    is_lossy_too: bool = False,
) -> tuple[Verdict, list[Unchecked]]:
    """Also gives the regions in which a lossy pass could hide another's fault.

    With `is_lossy_too` the original gets the lossy rewrites as well, and nothing is excused.
    """
    before, after = load(original), load(candidate)
    given = read_inputs(inputs, before) if inputs else {}
    originals = _trace_origins(before, after, session) if session else None
    pairs, counts = entry_pairs(before, after, session), before.op_counts()
    for model in (before, after):
        infer_shapes(model)  # Guards and noise must fit the true shapes, and not stale ones.
    if session and is_lossy_too:
        session = repeat_losses(before, session)
    history = History(session, after)
    is_repaired = bool(session and session.rewrites) and repair(before, child)
    source = stand_in(before, original, child)
    sources = before if is_repaired or is_lossy_too else source, stand_in(after, candidate, child)
    size = max(original.stat().st_size, candidate.stat().st_size)
    with TemporaryDirectory(prefix="tflopt-") as folder:
        runner = Runner(child, Path(folder), size)
        distrusted: set[Tensor] = set()
        for _ in range(_MOST_REMATCHES):
            context = Context(before, after, session, history, runner, frozenset(distrusted))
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
    checks = list(dict.fromkeys(check for entry in entries for check in entry.regions.walk()))
    return _conclude(context, entries, checks), list(_shared_with_lossy(checks))


def _shared_with_lossy(checks: list[RegionCheck]) -> Iterator[Unchecked]:
    for check in checks:
        for region, blame in check.blames.items():
            others = tuple(name for name in blame.passes if name not in blame.lossy)
            if blame.lossy and others and not check.progress[region].unproven:
                yield Unchecked(region.name, others, f"{blame.lossy[0]} changed it too")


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


def _conclude(context: Context, entries: list[Entry], checks: list[RegionCheck]) -> Verdict:
    verdict = context.verdict
    outputs = [entry.outputs for entry in entries]
    problems = [problem for entry in entries for problem in entry.problems]
    do_agree = all(o.has_run and o.are_close and o.telling.issuperset(o.links) for o in outputs)
    kinds = [[op.kind for op in tensor.readers] for tensor in context.faults]
    is_relative = all(readers and _RELATIVE.issuperset(readers) for readers in kinds)
    if context.faults and not (do_agree and is_relative):
        problems.insert(0, next(iter(context.faults.values())).message)
    if problems:
        raise ModelsDifferError(problems[0])
    verdict.outputs = sum(len(check.telling) for check in outputs)
    if not verdict.outputs and all(entry.regions.matching.is_identical for entry in entries):
        verdict.note("both files have the same operators and weights")
    for check in checks:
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
