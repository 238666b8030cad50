"""The same graph in another type, where much that is true of floats no longer holds."""

import random

import numpy as np
from networkx.utils import UnionFind

from tflopt.ir import Constant, DType, Kind, Quant, Tensor
from tflopt.ops import spec_of
from tflopt.ops.hybrid import is_hybrid
from tflopt.passes.circle.expand import EXPANDABLE
from tflopt.recipes import Sketch

_TYPED = (Kind.CAST, Kind.DENSIFY, Kind.DEQUANTIZE, Kind.FAKE_QUANT, Kind.CUSTOM, *EXPANDABLE)
_FIXED = {
    Kind.LOGISTIC: Quant(1 / 256, -128),
    Kind.SOFTMAX: Quant(1 / 256, -128),
    Kind.LOG_SOFTMAX: Quant(1 / 16, 127),
    Kind.TANH: Quant(1 / 128, 0),
}


def _floats(graph):
    return [tensor for tensor in graph.tensors if tensor.dtype is DType.FLOAT32]


def _retype(tensor, dtype, quant=None, values=None):
    tensor.dtype, tensor.quant = dtype, quant
    tensor.stored = {k: v for k, v in tensor.stored.items() if k.startswith(("shape", "has_rank"))}
    if values is not None:
        tensor.data = Tensor.holding(Constant(np.asarray(values, dtype.numpy), dtype)).data


def _layers(graph):
    """Each with its filter, its bias and the axis of its channels, if those are plain floats."""
    for op in graph.ops:
        if weights := spec_of(op).weights:
            parts = op.inputs[weights.filter], op.optional(weights.bias)
            is_own = all(t.sole_reader and t.dtype is DType.FLOAT32 for t in parts if t)
            if is_own and all(t.is_literal and t.constant for t in parts if t):
                yield op, *parts, 3 if op.kind is Kind.DEPTHWISE_CONV_2D else 0


def as_integers(graph, rng):
    dtype = rng.choice((DType.INT32, DType.INT32, DType.INT64))
    for tensor in _floats(graph):
        real = tensor.constant.real.clip(-99, 99) if tensor.is_literal else None
        whole = None if real is None else np.where(real == np.round(real), real, np.round(real * 5))
        _retype(tensor, dtype, None, whole)


def as_dynamic_range(graph, rng):
    for op, weights, _, axis in _layers(graph):
        # That kernel reads a scale for each channel, even past the end of the list.
        axes = (axis,) if op.kind is Kind.DEPTHWISE_CONV_2D else (axis, None)
        stepped = Sketch().quantized(weights.constant.real, rng.choice(axes))
        _retype(weights, DType.INT8, stepped.quant, stepped.stored)


def with_float_weights(model):
    """What its dynamic-range layers compute, without rounding their inputs."""
    for op in filter(is_hybrid, model.ops):
        weights = op.inputs[spec_of(op).weights.filter]
        if weights.is_literal and weights.constant:
            _retype(weights, DType.FLOAT32, None, weights.constant.real)
    return model


def as_int8(graph, rng):
    layers, alike = list(_layers(graph)), UnionFind()
    as_dynamic_range(graph, rng)
    for op in graph.ops:
        if spec_of(op).copies or "POOL" in op.kind or "RESIZE" in op.kind:
            alike.union(*spec_of(op).data_of(op), *op.outputs)
    quants = {alike[op.output]: _FIXED[op.kind] for op in graph.ops if op.kind in _FIXED}
    biases = {bias: (op, weights) for op, weights, bias, _ in layers if bias}
    for tensor in sorted(_floats(graph), key=lambda tensor: tensor.is_literal):
        real = tensor.constant.real if tensor.is_literal else None
        if tensor in biases:
            op, weights = biases[tensor]
            dtype = DType.INT32
            quant = Quant(weights.quant.scales * spec_of(op).data_of(op)[0].quant.scale)
        else:
            drawn = Quant(rng.choice((0.03, 0.03, 0.04)), rng.choice((0, 0, 11, -20)))
            own = drawn if real is None else Sketch().quantized(real).quant
            dtype, quant = DType.INT8, quants.setdefault(alike[tensor], own)
        _retype(tensor, dtype, quant, None if real is None else quant.quantize(real, dtype))


RETYPINGS = {f.__name__: f for f in (as_integers, as_dynamic_range, as_int8)}


def retype(model, name, seed):
    """Only a single graph of plain floats has such a twin."""
    is_plain = not any(op.kind in _TYPED or op.pinned for op in model.ops)
    if len(model.graphs) == 1 and is_plain and not any(t.quant for t in model.main.tensors):
        RETYPINGS[name](model.main, random.Random(seed))
