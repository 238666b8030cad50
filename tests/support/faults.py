"""Wrong rewrites, and ways to put two models before the verifier."""

from functools import cache

import numpy as np

from tflopt.formats import dumps, load
from tflopt.ir import Constant, Kind, Quant
from tflopt.rewrite import Effect
from tflopt.rewrite.editor import Editor
from tflopt.rewrite.engine import run_plan
from tflopt.rewrite.plan import Step
from tflopt.rewrite.rules import Rule, Scope
from tflopt.rewrite.session import Selected, Session, Settings
from tflopt.runtime.child import Child
from tflopt.targets import Limits, Target
from tflopt.verify import verify

CULPRIT = "culprit"


@cache
def shared_child():
    return Child()


def saved(model, path):
    path.write_bytes(dumps(model, model.format))
    return path


def edit_step(name, effect, choose, build):
    """A pass that replaces the operator that `choose` finds in the model."""

    def apply(model, edit: Editor):
        assert edit.attempt(choose(model), build) is not None, edit.session.refusals

    return Step([Selected(Rule(apply, (name,), Scope.MODEL, effect=effect), name, True)], True)


def rewrite_once(path, *edits):
    """Each edit has the arguments of `edit_step`. Returns the session."""
    model = load(path)
    session = Session(model, model.format, Target(model, Limits()), Settings(), shared_child())
    run_plan(session, [edit_step(*edit) for edit in edits], Step([]))
    return session


def verify_edits(path, folder, *edits, by_name=False, **options):
    session = rewrite_once(path, *edits)
    result = saved(session.model, folder / "result")
    return verify(path, result, shared_child(), None if by_name else session, **options)


def verify_rule(model, folder, kind, build, effect=Effect.ROUNDING, **options):
    """Verifies the model after `build` has replaced its last operator of this kind."""
    edit = CULPRIT, effect, last_of(kind), build
    return verify_edits(saved(model, folder / "original"), folder, edit, **options)


def verify_models(first, second, folder, child=None, **options):
    paths = saved(first, folder / "a"), saved(second, folder / "b")
    return verify(*paths, child or shared_child(), **options)


def last_of(kind):
    return lambda model: [op for op in model.ops if op.kind is kind][-1]


def other_activation(op, b):
    """A quantized RELU6 spans its tensor's whole range, so only a narrower clamp is a change."""
    return b.clone(op, *op.inputs, shape=op.output.shape, activation="RELU_N1_TO_1")


def swapped_filters(op, b):
    weights = op.inputs[1].constant
    axis = 3 if op.kind is Kind.DEPTHWISE_CONV_2D else 0
    order = [1, 0, *range(2, weights.shape[axis])]
    stored = weights.stored.take(order, axis)
    swapped = Constant(stored, weights.dtype, weights.quant, weights.dequantized)
    return b.clone(op, op.input, swapped, *op.inputs[2:], shape=op.output.shape)


def shifted_padding(op, b):
    """For a window of odd size with stride 1 and SAME padding."""
    _, height, width, _ = op.inputs[1].shape
    rows = (height - 1) * op.options["dilation_h_factor"]
    columns = (width - 1) * op.options["dilation_w_factor"]
    amounts = [(0, 0), (rows // 2 - 1, rows // 2 + 1), (columns // 2, columns // 2), (0, 0)]
    return b.clone(op, b.pad(op.input, amounts), *op.inputs[1:], padding="VALID")


def scaled_by(factor):
    def scaled(op, b):
        weights, bias = (tensor.constant for tensor in op.inputs[1:])
        if bias.quant:
            quant = Quant(bias.quant.scales * np.float32(factor))
            bias = Constant(bias.stored, bias.dtype, quant)
        return b.clone(op, op.input, weights.scaled(factor, 0), bias, shape=op.output.shape)

    return scaled


FAULTS = [other_activation, swapped_filters, shifted_padding, scaled_by(1.05)]
