"""Reads the original's own activations, around the operators that LiteRT cannot run."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np

from tflopt.formats import schema
from tflopt.ir import Array, Format, Graph, Kind, Op, Tensor
from tflopt.ir.calls import with_callees
from tflopt.ir.op import CLAMPS
from tflopt.runtime.child import RunError, Timeout
from tflopt.runtime.litert import Kernels
from tflopt.verify.excerpt import Excerpt
from tflopt.verify.links import has_values
from tflopt.verify.matching import is_stateful
from tflopt.verify.runner import Runner, Values
from tflopt.verify.samples import Sample, Sizes, Style, require_room, seeded

_MOST_FAILURES = 8

_Shapes = dict[Tensor, tuple[int, ...]]


@dataclass
class Trace:
    calls: list[Values] = field(default_factory=list)
    skipped: dict[Op, str] = field(default_factory=dict)
    """The operators that did not run, with the reason. Their results are seeded, or missing."""


def foreign_ops(ops: Iterable[Op], runs_custom: bool, runs_loops: bool = True) -> dict[Op, str]:
    """The operators that LiteRT is known to lack, with the reason."""
    builtin = schema.enumeration(Format.TFLITE, "BuiltinOperator").numbers
    reasons: dict[Op, str] = {}
    for op in ops:
        for part in with_callees([op]):
            if part.kind not in builtin or (part.kind is Kind.CUSTOM and not runs_custom):
                reasons[op] = f"LiteRT cannot run {part.type_name}"
            elif part.kind is Kind.WHILE and not runs_loops:
                reasons[op] = "the original's WHILE did not end in time"
    return reasons


class Tracer:
    def __init__(
        self,
        runner: Runner,
        graph: Graph,
        file_format: Format,
        foreign: dict[Op, str],
        made_up: Collection[Op] = (),
    ) -> None:
        """The results of `made_up` are seeded too, although those operators could run."""
        self._runner, self._graph, self._format = runner, graph, file_format
        self._foreign, self._made_up = foreign, made_up
        self._excerpts: dict[tuple[object, ...], Excerpt] = {}

    def trace(self, wanted: Iterable[Tensor], sample: Sample, kernels: Kernels) -> Trace:
        """An operator that fails is left out, and the run is tried again."""
        wanted, skipped = list(dict.fromkeys(filter(has_values, wanted))), dict(self._foreign)
        for _ in range(_MOST_FAILURES):
            seeds, lost = self._around(skipped, sample)
            given = {*sample.calls[0], *seeds}
            results = [t for t in wanted if t not in given and t not in lost]
            state = [op for op in self._graph.ops if is_stateful(op) and op not in skipped]
            state = [op for op in state if op not in self._made_up]
            excerpt = self._excerpt(results, given, state, skipped)
            needed = [t for t in dict.fromkeys([*excerpt.ports, *wanted]) if t in seeds]
            require_room(needed, sample.sizes)
            shapes = self._shapes(needed, sample, kernels)
            calls = [c | _seeds(shapes, sample.style, i) for i, c in enumerate(sample.calls)]
            try:
                computed = self._runner.part(excerpt, self._format, kernels, calls)
            except RunError as error:
                skipped |= _culprits(error, excerpt.sources)
            else:
                return Trace([a | b for a, b in zip(calls, computed, strict=True)], skipped)
        raise RunError(list(skipped.values())[-1])

    def _excerpt(
        self, results: list[Tensor], given: set[Tensor], state: list[Op], skipped: dict[Op, str]
    ) -> Excerpt:
        """The same object for both sets of kernels, so that it is written only once."""
        key = (*results, *skipped)
        if key not in self._excerpts:
            self._excerpts = {key: Excerpt(results, given, state)}
        return self._excerpts[key]

    def _around(self, skipped: dict[Op, str], sample: Sample) -> tuple[set[Tensor], set[Tensor]]:
        """The results that are seeded, and those that cannot be, whose readers are skipped too."""
        seeds: set[Tensor] = set()
        absent = (tensor for tensor in self._graph.inputs if tensor not in sample.calls[0])
        lost = {tensor: f"no values can be made for '{tensor.name}'" for tensor in absent}
        for op in self._graph.ops:
            if reasons := [lost[tensor] for tensor in op.inputs if tensor in lost]:
                skipped.setdefault(op, reasons[0])
            for tensor in op.outputs if op in skipped or op in self._made_up else ():
                if tensor.ranked and has_values(tensor):
                    seeds.add(tensor)
                elif op in skipped:
                    lost[tensor] = skipped[op]
        return seeds, set(lost)

    def _shapes(self, tensors: list[Tensor], sample: Sample, kernels: Kernels) -> _Shapes:
        """Away from the placeholder sizes, only a run tells those of the made-up results."""
        shapes = {tensor: sample.sizes.shape_of(tensor) for tensor in tensors}
        dynamic = [t for t in tensors if t.producer in self._made_up and not t.is_static]
        if dynamic and sample.sizes != Sizes():
            plain = Tracer(self._runner, self._graph, self._format, self._foreign)
            real = plain.trace(dynamic, sample, kernels).calls[0]
            shapes |= {tensor: real[tensor].shape for tensor in dynamic if tensor in real}
        return shapes


def _seeds(shapes: _Shapes, style: Style, call: int) -> Values:
    rng = np.random.default_rng((style.value, call))
    return {t: _activated(t, seeded(t, shape, style, rng)) for t, shape in shapes.items()}


def _activated(tensor: Tensor, values: Array) -> Array:
    """A rule may rely on the clamp in the operator that makes the tensor."""
    activation = tensor.producer.activation if tensor.producer else "NONE"
    if activation == "NONE" or activation not in CLAMPS:
        return values
    bounds = np.array(CLAMPS[activation]).clip(-1e30, 1e30)
    if tensor.quant and not tensor.quant.per_axis:
        bounds = tensor.quant.quantize(bounds, tensor.dtype)
    return np.asarray(values.clip(*bounds), values.dtype)


def _culprits(error: RunError, ops: list[Op]) -> dict[Op, str]:
    """LiteRT names the outermost operator that failed last. Only a loop can be endless."""
    if isinstance(error, Timeout):
        culprits = [op for op in ops if any(op.subgraphs)]
    else:
        numbers = map(int, re.findall(r"Node number (\d+)", str(error))[-1:])
        culprits = [ops[number] for number in numbers if number < len(ops)]
    if not culprits:
        raise error
    return {op: f"the original's {op.type_name} fails: {error.brief}" for op in culprits}
