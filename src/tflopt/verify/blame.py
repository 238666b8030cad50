"""Which rewrites made a region."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tflopt.ir import Graph, Model
from tflopt.ir.calls import called_graphs
from tflopt.rewrite import Effect
from tflopt.rewrite.driver import DEAD_CODE
from tflopt.rewrite.session import Rewrite, Session
from tflopt.verify.regions import Region

_LOCAL = 32
"""A rewrite of more operators spans many regions, so its neighbours say nothing about this one."""

_Index = dict[tuple[Graph, int], Rewrite]


class Blame(NamedTuple):
    passes: tuple[str, ...] = ()
    """The strongest effect first."""
    effect: Effect = Effect.ROUNDING
    lossy: tuple[str, ...] = ()

    @classmethod
    def of(cls, rewrites: Iterable[Rewrite]) -> "Blame":
        """An interface rule only moves or converts values, and is checked like one that rounds."""
        effects = [
            (Effect.ROUNDING if r.effect is Effect.INTERFACE else r.effect, r.pass_name)
            for r in rewrites
            if r.pass_name != DEAD_CODE
        ]
        effects.sort(key=lambda entry: -entry[0])
        if not effects:
            return cls()
        lossy = dict.fromkeys(name for effect, name in effects if effect is Effect.LOSSY)
        return cls(tuple(dict.fromkeys(name for _, name in effects)), effects[0][0], tuple(lossy))

    def advice(self) -> str:
        if not self.passes:
            return ""
        # The engine's own edits have their names in brackets.
        skips = " ".join(f"--skip {name}" for name in self.passes if not name.startswith("("))
        return f"; it was changed by {', '.join(self.passes)}" + f": try {skips}" * bool(skips)


class History:
    def __init__(self, session: Session | None, written: Model) -> None:
        """`written` is the session's model, read back from its file."""
        rewrites = session.rewrites if session else []
        graphs = session.model.graphs if session else []
        self.everything = Blame.of(rewrites)
        self._graphs = dict(zip(written.graphs, graphs, strict=False))
        self._makers: _Index = {(r.graph, serial): r for r in rewrites for serial in r.added}
        self._removers: _Index = {(r.graph, serial): r for r in rewrites for serial in r.removed}
        self._by_graph: dict[Graph, list[Rewrite]] = defaultdict(list)
        for rewrite in rewrites:
            self._by_graph[rewrite.graph].append(rewrite)
        self._in_place = {
            graph: [r for r in made if not (r.added or r.removed)]
            for graph, made in self._by_graph.items()
        }
        self._gone = [r for r in rewrites if r.graph not in graphs]

    def blame(self, region: Region, written: Graph) -> Blame:
        graph = self._graphs.get(written)
        if graph is None:
            return Blame()
        # A stand-in has the position of the operator that it spells out.
        new = [graph.ops[op.position].serial for op in region.new_ops]
        old = [op.serial if op.stored is not None else op.position for op in region.old_ops]
        found = _lineage(graph, new, self._makers, "removed")
        found += _lineage(graph, old, self._removers, "added")
        for callee in called_graphs(region.new_ops):
            found += self._by_graph[self._graphs[callee]]
        if called_graphs(region.old_ops):
            found += self._gone
        if any((graph, serial) not in self._makers for serial in new):
            # A loaded operator differs: a rule may have edited it or its tensors where they were.
            edits = self._in_place.get(graph, [])
            found += [r for r in edits if not found or r.effect is Effect.LOSSY]
        return Blame.of(found or self._by_graph[graph])


def _lineage(graph: Graph, serials: list[int], index: _Index, onward: str) -> list[Rewrite]:
    """Follows operators through the rewrites that replaced one by another."""
    found: dict[int, Rewrite] = {}
    for serial in serials:
        rewrite = index.get((graph, serial))
        if rewrite and id(rewrite) not in found:
            found[id(rewrite)] = rewrite
            if len(rewrite.added) + len(rewrite.removed) <= _LOCAL:
                serials += getattr(rewrite, onward)
    return list(found.values())
