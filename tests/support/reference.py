"""Runs a model operator by operator, each on something that is not tflopt.

Built-in operators run on LiteRT, TensorFlow's on TensorFlow, and Circle's own as plain formulas.
"""

import inspect
from dataclasses import replace

import numpy as np
import pytest
from flatbuffers import flexbuffers

from support.oracle import RESOLVERS, run_model
from tflopt.formats import dumps
from tflopt.ir import ABSENT, Format, Graph, Kind, Model, Tensor


def _instance_norm(op, x, gamma, beta):
    axes, per_channel = ((1, 2), (-1,)) if x.ndim == 4 else ((2,), (-1, 1))
    spread = np.sqrt(x.var(axes, keepdims=True) + op.options["epsilon"])
    y = (x - x.mean(axes, keepdims=True)) / spread * gamma.reshape(per_channel)
    bounds = {"NONE": (None, np.inf), "RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}
    return np.clip(y + beta.reshape(per_channel), *bounds[op.activation])


def _rms_norm(op, x, gamma):
    return x / np.sqrt(np.square(x).mean(-1, keepdims=True) + op.options["epsilon"]) * gamma


def _rope(op, x, sin, cos):
    first, second = np.split(x, 2, -1)
    return x * cos + np.concatenate([-second, first], -1) * sin


_FORMULAS = {Kind.INSTANCE_NORM: _instance_norm, Kind.RMS_NORM: _rms_norm, Kind.ROPE: _rope}


def _on_tensorflow(op, operands):
    tf = pytest.importorskip("tensorflow")
    function = getattr(tf.raw_ops, op.custom_code.removeprefix("Flex"))
    given = flexbuffers.Loads(op.custom_options) if op.custom_options else {}
    names = list(inspect.signature(function).parameters)  # The operands, then the attributes.
    attributes = {name: value for name, value in given.items() if name in names}
    if "num_split" in names:
        attributes["num_split"] = len(op.outputs)
    if "Targmax" in names:
        attributes["Targmax"] = op.outputs[1].dtype.numpy
    results = function(**dict(zip(names, operands, strict=False)), **attributes)
    return [result.numpy() for result in tf.nest.flatten(results)]


def _on_litert(op, values):
    def twin(tensor):
        shape = values[tensor].shape if tensor in values else tensor.shape
        stored = {k: v for k, v in tensor.stored.items() if not k.startswith("shape")}
        copy = Tensor(tensor.name, tensor.dtype, shape, tensor.quant, tensor.data, stored=stored)
        copy.is_variable = tensor.is_variable
        return copy

    twins = {tensor: twin(tensor) for tensor in (*op.operands, *op.outputs)} | {ABSENT: ABSENT}
    inputs, outputs = (tuple(twins[t] for t in side) for side in (op.inputs, op.outputs))
    if op.kind is Kind.CONV_2D and not op.optional(2):  # LiteRT insists on a bias.
        zeros = np.zeros(4 * op.inputs[1].shape[0], np.uint8)
        inputs = (*inputs[:2], Tensor("bias", op.input.dtype, op.inputs[1].shape[:1], data=zeros))
    fed = [tensor for tensor in dict.fromkeys(op.inputs) if tensor in values]
    graph = Graph()
    graph.add(replace(op, inputs=inputs, outputs=outputs, intermediates=()))
    graph.set_interface([twins[tensor] for tensor in fed], outputs)
    return run_model(dumps(Model([graph]), Format.TFLITE), [values[t] for t in fed], RESOLVERS[1])


def run_reference(model, inputs, bypassed=()):
    """Operators of the kinds in `bypassed` hand their input on unchanged."""
    values = dict(zip(model.main.inputs, inputs, strict=True))

    def value(tensor):
        return tensor.constant.real if tensor.is_literal else values[tensor]

    for op in model.main.ops:
        if op.kind in bypassed:
            results = [value(op.input)]
        elif op.kind in _FORMULAS:
            exact = [value(tensor).astype(np.float64) for tensor in op.inputs]
            results = [_FORMULAS[op.kind](op, *exact).astype(np.float32)]
        elif op.kind is Kind.CUSTOM:
            results = _on_tensorflow(op, [value(tensor) for tensor in op.inputs])
        else:
            results = _on_litert(op, values)
        values.update(zip(op.outputs, results, strict=True))
    return [value(tensor) for tensor in model.main.outputs]
