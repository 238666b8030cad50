"""UNIDIRECTIONAL_SEQUENCE_LSTM as one cell for each step."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tflopt.ir import Constant, DType, Kind, Op, Quant, Tensor
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule

declare("unroll_unidirseqlstm", "Spells out each step of a float LSTM, starting from zero state.")

# The operands. Each group has one for every gate, in this order.
_INPUT, _FORGET, _CELL, _OUTPUT = range(4)
_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES, _NORM_SCALES = 1, 5, 12, 20
_PEEPHOLES = {_INPUT: 9, _FORGET: 10, _OUTPUT: 11}
_PROJECTION, _PROJECTION_BIAS = 16, 17
_STATE = slice(18, 20)
_NORM_EPSILON = 1e-8
_MOST_STEPS = 1000


@rule(
    "unroll_unidirseqlstm", on=Kind.UNIDIRECTIONAL_SEQUENCE_LSTM, effect=Effect.LOSSY, any_op=True
)
def unroll_lstm(op: Op, b: Builder) -> Tensor:
    """State no longer carries from one call to the next."""
    _require_unrollable(op)
    x, cell = op.input, _Cell(op, b)
    by_time = x if op.options["time_major"] else _swap_batch_and_time(x, b)
    steps, batch, _ = by_time.static_shape
    if steps > _MOST_STEPS:
        raise Refusal(f"it has over {_MOST_STEPS} steps")
    bias = None if cell.is_normalized else cell.joined(_BIASES)
    projected = b.op(Kind.FULLY_CONNECTED, by_time, cell.joined(_INPUT_WEIGHTS), bias)
    results = [cell.step(part) for part in _split(projected, steps, 0, b)]
    if op.options["time_major"]:
        return b.reshape(b.concat(results, 0), (steps, batch, results[0].shape[1]))
    return b.reshape(b.concat(results, 1), (batch, steps, results[0].shape[1]))


def _require_unrollable(op: Op) -> None:
    if op.input.dtype is not DType.FLOAT32:
        raise Refusal("an integer LSTM has scales inside that separate operators lack")
    if not op.input.is_static or op.input.rank != 3 or not op.input.elements:
        raise Refusal("the input is not a static sequence")
    if op.options["diagonal_recurrent_tensors"]:
        raise Refusal("the recurrent weights are diagonal")
    if op.activation in ("NONE", "SIGN_BIT"):  # With NONE, the kernel reads a stale buffer.
        raise Refusal("no operator equals the LSTM's activation")
    for state in op.inputs[_STATE]:
        is_zero = state.scalar == 0 or not (state.producer or state.data is not None)
        if not is_zero or state.is_input or (state.is_variable and state.sole_reader is not op):
            raise Refusal("others write or read the LSTM's state")


class _Cell:
    """Holds the state between steps. None stands for the zeros at the start."""

    def __init__(self, op: Op, b: Builder) -> None:
        self._op, self._b = op, b
        # Without weights of its own, the input gate is one minus the forget gate.
        self._gates = [gate for gate in range(4) if op.optional(_INPUT_WEIGHTS + gate)]
        self.is_normalized = op.optional(_NORM_SCALES + _FORGET) is not None
        self._recurrent = self.joined(_RECURRENT_WEIGHTS)
        self._floats: dict[int, Tensor] = {}
        self._hidden: Tensor | None = None
        self._memory: Tensor | None = None
        self._steps = 0

    def joined(self, group: int) -> Tensor:
        parts = [self._op.inputs[group + gate].require_constant() for gate in self._gates]
        return self._b.constant(_stacked(parts))

    def step(self, sums: Tensor) -> Tensor:
        b, options, before = self._b, self._op.options, self._memory
        if self._hidden:
            sums = b.add(sums, b.op(Kind.FULLY_CONNECTED, self._hidden, self._recurrent, None))
        parts = dict(zip(self._gates, _split(sums, len(self._gates), 1, b), strict=True))
        keep = self._gate(_FORGET, parts, before)
        take = self._gate(_INPUT, parts, before) if _INPUT in parts else b.op(Kind.SUB, 1.0, keep)
        memory = b.mul(take, self._activate(self._gate_input(_CELL, parts[_CELL])))
        if before:
            memory = b.add(b.mul(keep, before), memory)
        self._steps += 1
        # Under TANH a step adds at most 1, so the early steps cannot reach the limit.
        if self._op.activation != "TANH" or self._steps > options["cell_clip"]:
            memory = _clip(memory, options["cell_clip"], b)
        hidden = b.mul(self._gate(_OUTPUT, parts, memory), self._activate(memory))
        if self._op.optional(_PROJECTION):
            bias = self._op.optional(_PROJECTION_BIAS)
            hidden = b.op(Kind.FULLY_CONNECTED, hidden, self._float(_PROJECTION), bias)
            hidden = _clip(hidden, options["proj_clip"], b)
        self._hidden, self._memory = hidden, memory
        return hidden

    def _gate(self, gate: int, parts: dict[int, Tensor], memory: Tensor | None) -> Tensor:
        b, x = self._b, parts[gate]
        if memory and self._op.optional(_PEEPHOLES[gate]):
            x = b.add(x, b.mul(memory, self._float(_PEEPHOLES[gate])))
        return b.op(Kind.LOGISTIC, self._gate_input(gate, x))

    def _gate_input(self, gate: int, x: Tensor) -> Tensor:
        if not self.is_normalized:
            return x
        b = self._b
        centred = b.sub(x, b.reduce(Kind.MEAN, x, [1]))
        variance = b.reduce(Kind.MEAN, b.op(Kind.SQUARE, centred), [1])
        normalized = b.mul(centred, b.op(Kind.RSQRT, b.add(variance, _NORM_EPSILON)))
        scale, bias = (self._op.inputs[group + gate] for group in (_NORM_SCALES, _BIASES))
        return b.add(b.mul(normalized, scale), bias)

    def _activate(self, x: Tensor) -> Tensor:
        return self._b.op(Kind[self._op.activation], x)

    def _float(self, index: int) -> Tensor:
        tensor = self._op.inputs[index]
        if tensor.quant and index not in self._floats:
            self._floats[index] = self._b.constant(_stacked([tensor.require_constant()]))
        return self._floats.get(index, tensor)


def _stacked(parts: Sequence[Constant]) -> Constant:
    """One after another along axis 0, in their storage type, and read as float."""
    if len({part.shape for part in parts}) != 1 or not parts[0].shape:
        raise Refusal("the gates' weights do not fit each other")
    first, stored = parts[0], np.concatenate([part.stored for part in parts])
    if any(part.dtype is not first.dtype for part in parts) or first.dtype is DType.UINT8:
        raise Refusal("the gates' weights are of mixed or outdated types")
    if not first.quant:
        return replace(first, stored=stored)
    scales = [np.broadcast_to(p.quant.scales, p.shape[0]) for p in parts if p.quant]
    return Constant(stored, first.dtype, Quant(np.concatenate(scales)), dequantized=True)


def _swap_batch_and_time(x: Tensor, b: Builder) -> Tensor:
    batch, steps, depth = x.shape
    if 1 in (batch, steps):
        return b.reshape(x, (steps, batch, depth))
    return b.transpose(x, (1, 0, 2))


def _split(x: Tensor, count: int, axis: int, b: Builder) -> Sequence[Tensor]:
    return [x] if count == 1 else b.multi_op(Kind.SPLIT, axis, x, num_splits=count)


def _clip(x: Tensor, limit: float, b: Builder) -> Tensor:
    return b.binary(Kind.MAXIMUM, b.binary(Kind.MINIMUM, x, limit), -limit) if limit > 0 else x
