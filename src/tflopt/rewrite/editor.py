"""The one door through which rules change a graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping

from tflopt.errors import Refusal
from tflopt.ir import Format, Graph, Kind, Model, Op, Tensor
from tflopt.ir.calls import with_callees
from tflopt.ir.perms import invert
from tflopt.ops import spec_of
from tflopt.rewrite.builder import Builder
from tflopt.rewrite.impact import Impact
from tflopt.rewrite.rules import Replacement, Stage
from tflopt.rewrite.session import Rewrite, Selected, Session
from tflopt.targets import Change


class Editor:
    """Edits on behalf of one rule."""

    def __init__(self, session: Session, selected: Selected) -> None:
        self.session = session
        self.selected = selected

    def builder(self, position: int) -> Builder:
        return Builder(self.session, position, self.selected.named)

    def attempt(self, op: Op, build: Callable[[Op, Builder], Replacement]) -> list[Op] | None:
        """Replaces `op` by what `build` returns. Gives the new operators, or None on a refusal."""
        assert op.graph, "the operator was already removed"
        b = self.builder(op.position)
        try:
            result = build(op, b)
            if result is None:
                return None
            if not isinstance(result, Mapping):
                results = [result] if isinstance(result, Tensor) else result
                result = dict(zip(op.outputs, results, strict=True))
            return self.replace(op.graph, result, b, op)
        except Refusal as refusal:
            self.refused(str(refusal))
            return None

    def replace(
        self, graph: Graph, wanted: Mapping[Tensor, Tensor], b: Builder, root: Op | None = None
    ) -> list[Op]:
        """Puts each new tensor in its old one's place, all or none, and removes what died.

        An old tensor keeps its name, readers and place among the outputs where it can: the new
        operator writes it. Refuses before changing anything.
        """
        pairs = _checked(wanted, b)
        impact = Impact(graph, pairs, b.staged)
        if root and root.pinned and not root.outputs:
            impact.removed[root] = None
        if not pairs and not impact.removed:
            raise Refusal("nothing would change")
        spent, saved = impact.constant_bytes
        self.session.require_room(spent - saved)
        self._judge(impact)
        self.session.room -= spent - saved
        self.session.before_replace()
        self.session.provenance.record(self.selected.rule, impact)
        unused = [tensor for tensor in impact.released if impact.is_unused(tensor)]

        for op in impact.added:
            graph.add(op)
            _adopt_callees(self.session.model, op)
        added, moved = set(impact.added), dict[Tensor, Tensor]()
        # Outputs go first: they must stay, so other tensors with the same values yield to them.
        for old, new in sorted(pairs.items(), key=lambda pair: not pair[0].is_output):
            is_staged = new.producer in added and new not in moved
            spare = _take_place(graph, old, moved.get(new, new), b, is_staged)
            if spare is new:
                moved[new] = old
            unused.append(spare)
        for op in impact.removed:
            unused += op.outputs
            graph.remove(op)
        _remove_orphans(graph, unused)
        self.record(graph, tuple(op.serial for op in impact.removed), impact.added)
        return impact.added

    def record(
        self, graph: Graph, removed: tuple[int, ...] = (), added: list[Op] | None = None
    ) -> None:
        """Notes an edit. Only a rule that changes something without `replace` calls it itself."""
        rule, pass_name, _ = self.selected
        serials = tuple(op.serial for op in added or ())
        self.session.rewrites.append(
            Rewrite(pass_name, rule.name, rule.effect, graph, removed, serials)
        )

    def refused(self, reason: str) -> None:
        self.session.refusals.setdefault(self.selected, Counter())[reason] += 1

    def _judge(self, impact: Impact) -> None:
        session, (rule, _, named) = self.session, self.selected
        impact.refuse_repeated_work()
        impact.refuse_higher_rank()
        impact.refuse_misshapen_bias()
        provenance = session.provenance
        provenance.refuse_repeat(rule, impact)
        is_lowering = rule.stage is Stage.LOWER and not named
        if is_lowering and not provenance.insisted_on.isdisjoint(impact.removed):
            raise Refusal("a named pass made the operator against the target's objection")
        may_undo = provenance.may_undo_lowering(rule, impact)
        if may_undo and named:
            computing = (op for op in impact.added if not spec_of(op).reshapes)
            if reason := next(filter(None, map(session.target.obstacle, computing)), None):
                raise Refusal(f"it would undo a lowering: {reason}")
        if any(t in t.graph.exposed for op in impact.removed for t in op.operands if t.graph):
            # It is no output of its graph, so a delegate keeps it only for a reader outside.
            raise Refusal("a signature hands out the operand")
        change = Change(with_callees(impact.removed), with_callees(impact.added))
        for reader, joined in impact.joined_readers():
            if reason := Change([reader], [joined]).newly_refused(session.target.obstacle):
                raise Refusal(reason)
        limits = session.target.limits
        must_go = session.output_format is Format.TFLITE and any(
            spec_of(op).circle_only for op in impact.removed
        )
        if not must_go and (breach := change.newly_refused(limits.refusal)):
            raise Refusal(breach)
        if session.settings.level < 3 and not (rule.may_grow or named):
            impact.refuse_growth()
        if not change.cures(limits.refusal) and (objection := session.target.objection(change)):
            if may_undo or not named:
                raise Refusal(objection)
            provenance.insisted_on.update(impact.added)


def _checked(wanted: Mapping[Tensor, Tensor], b: Builder) -> dict[Tensor, Tensor]:
    """The pairs that differ, with a copy wherever an output needs a tensor of its own."""
    pairs: dict[Tensor, Tensor] = {}
    taken: set[Tensor] = set()
    for old, new in wanted.items():
        is_unread = old.graph and not old.is_output and not old.graph.reader_count(old)
        if new is old or (is_unread and old.producer and not old.producer.pinned):
            continue
        assert old.producer and new not in wanted, "only results are replaced, and not in a chain"
        for what in ("shape", "dtype", "quant"):
            if getattr(old, what) != getattr(new, what):
                raise Refusal(f"the result's {what} would change")
        if new.is_variable or new.opaque or new.stored.get("sparsity"):
            raise Refusal("the replacement is state, or is not stored plainly")
        if new.is_constant and not old.is_constant:
            new = _plain_where_handed_out(old, new, b)
        is_claimed = new.is_input or new.is_output or new in taken
        if old.is_output and not new.is_literal and (is_claimed or not new.producer):
            if old.producer.kind is Kind.RESHAPE and old.producer.input is new:
                raise Refusal("an output needs a tensor of its own")
            new = b.copy(new)
        if old.is_output and _would_mislead(old, new):
            raise Refusal("the file states a stale shape for the output")
        pairs[old] = new
        if old.is_output:
            taken.add(new)
    return pairs


def _plain_where_handed_out(old: Tensor, constant: Tensor, b: Builder) -> Tensor:
    """XNNPACK takes a decoded constant for weights, and then fails to write it as an output."""
    if any(op.kind is Kind.DEQUANTIZE and op.output.is_output for op in old.readers):
        raise Refusal("an output would be a decoded constant")
    if old.is_output and not constant.is_literal:
        return b.constant(constant.require_constant().real)
    return constant


def _would_mislead(old: Tensor, new: Tensor) -> bool:
    """Whether the producer of `new` would believe a wrong shape that the file states for `old`."""
    if not (new.producer and spec_of(new.producer).trusts_file and "shape" in old.stored):
        return False
    is_open = -1 in old.stored.get("shape_signature", ())
    stated = tuple(old.stored["shape"].tolist())
    return bool(stated) and not is_open and stated != old.shape


def _adopt_callees(model: Model, op: Op) -> None:
    model.graphs += [callee for callee in op.subgraphs if callee not in model.graphs]


def _take_place(graph: Graph, old: Tensor, new: Tensor, b: Builder, is_staged: bool) -> Tensor:
    """Returns the one of the two tensors that is no longer needed."""
    if new.is_literal and (old.is_output or new.graph is None):
        graph.make_literal(old, new)
        return new
    if not (is_staged or old.is_output):
        b.stands_for(new, old)
        graph.redirect(old, new)
        return old
    _trace_origin(new, old, b)
    if _would_mislead(old, new):
        old.forget_stored_shape()
    graph.swap_producers(old, new)
    graph.redirect(new, old)
    old.sizes = new.sizes
    return new


def _trace_origin(new: Tensor, old: Tensor, b: Builder) -> None:
    """What a new operator only moves or recodes into the old tensor holds that tensor's values."""
    op = new.producer
    while op and op.inputs and op.is_plain and op.input.origin is None:
        if op.kind is Kind.TRANSPOSE and op.inputs[1].is_literal:
            b.stands_for(op.input, old, invert(op.perm))
        elif spec_of(op).reshapes or (op.kind is Kind.QUANTIZE and op.input.spans_like(old)):
            b.stands_for(op.input, old)
        else:
            return
        old, op = op.input, op.input.producer


def _remove_orphans(graph: Graph, tensors: list[Tensor]) -> None:
    while tensors:
        tensor = tensors.pop()
        is_kept = tensor.producer or tensor.is_input or tensor.is_output
        if tensor.graph and not is_kept and not graph.reader_count(tensor):
            graph.remove(tensor)
            tensors += tensor.needs
