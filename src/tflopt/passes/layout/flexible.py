"""Operators that can run in another layout."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tflopt.ir import Op, Tensor
from tflopt.ir.perms import permute
from tflopt.ir.views import View
from tflopt.ops.axes import Axes, Spelling, axes_of
from tflopt.passes.layout.frames import Arrangement, Frame
from tflopt.rewrite import Builder, Refusal


class Flexible(NamedTuple):
    op: Op
    axes: Axes
    data: tuple[int, ...]
    """The positions of the operands that have the operator's axes."""
    tensors: tuple[Tensor, ...]
    """Those operands and then the results. A position in this is a slot."""
    slots: Mapping[Tensor, Sequence[int]]
    indices: Collection[Tensor]
    """The other operands, such as axes and paddings."""
    frame: Frame

    @classmethod
    def of(cls, op: Op) -> Flexible | None:
        axes = axes_of(op)
        if axes is None or not op.is_plain or op.output.is_constant:
            return None
        data = axes.data or tuple(range(len(op.inputs)))
        tensors = (*(op.inputs[index] for index in data), *op.outputs)
        if any(t.quant and t.quant.per_axis and not t.is_constant for t in tensors):
            return None
        shapes = [tensor.shape for tensor in tensors]
        try:
            frame = Frame.of(axes.roles(op), shapes[: len(data)], shapes[len(data) :])
        except Refusal:
            return None
        slots: dict[Tensor, list[int]] = {}
        for slot, tensor in enumerate(tensors):
            slots.setdefault(tensor, []).append(slot)
        indices = {op.inputs[index] for index in set(range(len(op.inputs))).difference(data)}
        return cls(op, axes, data, tensors, slots, indices, frame)

    def following(self, slot: int, view: View, max_rank: int) -> Arrangement | None:
        """The way to run with one tensor as `view`, if there is one and it is new."""
        if view == View.reshaping(self.tensors[slot].shape):
            return None
        way = self.frame.following(slot, view)
        if way is None or not 0 < len(way.roles) <= max(len(self.frame.columns), max_rank):
            return None
        try:
            self._spelling(way)
            for tensor, wanted in zip(self.tensors, way.views, strict=True):
                if tensor.is_constant and (constant := tensor.constant) and constant.quant:
                    constant.viewed(wanted)
        except Refusal:
            return None
        return way

    def rebuild(self, b: Builder, way: Arrangement, data: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """On operands that are already arranged that way."""
        operands, options = self._spelling(way)
        operands = {**dict(enumerate(self.op.inputs)), **operands}
        operands.update(zip(self.data, data, strict=True))
        views = way.views[len(data) :]
        shapes = [view.shape for view in views]
        results = b.multi_clone(self.op, *operands.values(), shapes=shapes, **options)
        for new, old, view in zip(results, self.op.outputs, views, strict=True):
            _record_origin(b, new, old, view)
        return results

    def rebuild_alone(self, b: Builder, way: Arrangement) -> list[Tensor]:
        """With its operands moved into that layout, and its results moved back."""
        count = len(self.data)
        pairs = list(zip(self.tensors, way.views, strict=True))
        data = {pair: b.view(*pair, len(way.roles)) for pair in dict.fromkeys(pairs[:count])}
        results = self.rebuild(b, way, [data[pair] for pair in pairs[:count]])
        return [
            b.view(new, view.inverse(old.shape), len(way.roles))
            for new, (old, view) in zip(results, pairs[count:], strict=True)
        ]

    def _spelling(self, way: Arrangement) -> Spelling:
        return self.axes.spell(self.op, way.roles, way.views[0].shape)


def _record_origin(b: Builder, new: Tensor, old: Tensor, view: View) -> None:
    shape, perm = view.spelled(old.shape, old.rank)
    if not view.keeps_order:
        reshaped, transposed = (Tensor("", old.dtype, s) for s in (shape, permute(shape, perm)))
        b.stands_for(reshaped, old)
        b.stands_for(transposed, reshaped, perm)
        old = transposed
    b.stands_for(new, old)
