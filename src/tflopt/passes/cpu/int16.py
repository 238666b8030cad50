"""Runs int16 regions in float. XNNPACK has no int16 kernels, and the built-in ones are slow."""

from collections.abc import Iterator
from itertools import product

import networkx as nx
import numpy as np

from tflopt.ir import DType, Graph, Kind, Op, Tensor
from tflopt.ir.op import CLAMPS
from tflopt.ops import spec_of
from tflopt.passes.cpu.choice import fastest, is_affordable
from tflopt.passes.cpu.in_float import ARITHMETIC, dequantized, has_float_twin, in_float
from tflopt.rewrite import Builder, Editor, Effect, Refusal, Stage, graph_rule
from tflopt.rewrite.clamps import Bounds, representable

_ANY = CLAMPS["NONE"]
_BOUNDED = {Kind.LOGISTIC: (0.0, 1.0), Kind.SOFTMAX: (0.0, 1.0), Kind.TANH: (-1.0, 1.0)}
_AVERAGES = (Kind.MEAN, Kind.AVERAGE_POOL_2D, Kind.RESIZE_BILINEAR, Kind.QUANTIZE)


@graph_rule(
    "use_float_kernels", effect=Effect.ROUNDING, stage=Stage.LOWER, level=2, targets=("cpu",)
)
def dequantize_int16_regions(graph: Graph, edit: Editor) -> None:
    """Connected int16 operators run in float, and clamp wherever their ranges did."""
    for region in _regions(graph):
        b = edit.builder(region[0].position)
        try:
            if is_affordable(region[0], b):
                edit.replace(graph, fastest([_Translation(region, b).results()], b), b)
        except Refusal as refusal:
            edit.refused(str(refusal))


def _regions(graph: Graph) -> list[list[Op]]:
    order = {op: place for place, op in enumerate(filter(_is_translatable, graph.ops))}
    joints = (t for op in order for t in (*spec_of(op).data_of(op), *op.outputs))
    view = graph.dag.subgraph([*order, *(tensor for tensor in joints if not tensor.is_constant)])
    parts = (
        [node for node in part if isinstance(node, Op)]
        for part in nx.weakly_connected_components(view)
    )
    return sorted(
        (sorted(part, key=order.__getitem__) for part in parts), key=lambda ops: order[ops[0]]
    )


def _is_translatable(op: Op) -> bool:
    spec = spec_of(op)
    if not (op.is_plain and (spec.copies or op.kind in (*ARITHMETIC, Kind.QUANTIZE))):
        return False
    tensors = (*spec.data_of(op), *op.outputs)
    return all(t.dtype is DType.INT16 and t.quant for t in tensors) and has_float_twin(op)


class _Translation:
    """Follows the range of each value, so that only clamps that can take effect are spelled out."""

    def __init__(self, region: list[Op], b: Builder) -> None:
        self._b, self._region = b, region
        self._floats: dict[Tensor, Tensor] = {}
        self._bounds: dict[Tensor, Bounds] = {}

    def results(self) -> dict[Tensor, Tensor]:
        inside, results = set(self._region), {}
        for op in self._region:
            self._b.position = op.position
            for old, new in self._translated(op):
                if old.is_output or not inside.issuperset(old.readers):
                    results[old] = self._b.op(Kind.QUANTIZE, new, like=old)
        return results

    def _translated(self, op: Op) -> Iterator[tuple[Tensor, Tensor]]:
        b, data = self._b, spec_of(op).data_of(op)
        for tensor in data:
            if tensor not in self._floats:
                self._floats[tensor] = dequantized(b, tensor)
                self._bounds[tensor] = _bounds_of(tensor)
        bounds = _result_bounds(op, [self._bounds[tensor] for tensor in data])
        is_rescaling = op.kind is Kind.QUANTIZE
        values = [self._floats[op.input]] if is_rescaling else in_float(b, op, self._floats)
        for old, new in zip(op.outputs, values, strict=True):
            self._floats[old] = _clamped(b, new, bounds, old)
            self._bounds[old] = _clipped(bounds, representable(old))
            b.stands_for(self._floats[old], old)
            yield old, new


def _bounds_of(tensor: Tensor) -> Bounds:
    constant = tensor.constant
    return (constant.real.min(), constant.real.max()) if constant else representable(tensor)


def _result_bounds(op: Op, operands: list[Bounds]) -> Bounds:
    spec, bounds = spec_of(op), _BOUNDED.get(op.kind, _ANY)
    if spec.copies or op.kind in _AVERAGES:
        ends = np.array([0, *np.ravel(operands)])  # Padding is zero.
        bounds = ends.min(), ends.max()
    elif spec.elementwise and spec.evaluate and op.kind not in _BOUNDED:
        # These operators take their extremes where each operand is at an end or at zero.
        corners = np.array(list(product(*((low, 0, high) for low, high in operands))))
        ends = np.asarray(spec.evaluate(op, *corners.T))
        bounds = ends.min(), ends.max()
    elif op.kind is Kind.LEAKY_RELU:
        ends = np.array([0, operands[0][0] * op.options["alpha"], operands[0][1]])
        bounds = ends.min(), ends.max()
    return _clipped(bounds, CLAMPS[op.activation])


def _clipped(bounds: Bounds, limits: Bounds) -> Bounds:
    low, high = np.clip(bounds, *limits)
    return float(low), float(high)


def _clamped(b: Builder, x: Tensor, bounds: Bounds, old: Tensor) -> Tensor:
    """XNNPACK merges the two into one clamp, and that into a convolution before it."""
    assert old.quant
    (low, high), step = representable(old), old.quant.scale
    if bounds[0] < low - step:
        x = b.binary(Kind.MAXIMUM, x, low)
    if bounds[1] > high + step:
        x = b.binary(Kind.MINIMUM, x, high)
    return x
