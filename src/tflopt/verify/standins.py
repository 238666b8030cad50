"""Spells out, in memory, what LiteRT lacks or gets wrong, where its meaning is known."""

from pathlib import Path

from tflopt.ir import Format, Kind, Model, Op, Tensor
from tflopt.passes import PASSES
from tflopt.passes.circle.expand import EXPAND_CIRCLE_OPS, EXPANDABLE
from tflopt.rewrite import Builder
from tflopt.rewrite.engine import run_plan
from tflopt.rewrite.guards import guard
from tflopt.rewrite.plan import Step
from tflopt.rewrite.rules import Rule, Scope
from tflopt.rewrite.session import Selected, Session, Settings
from tflopt.runtime.child import Child
from tflopt.targets import Limits, Target
from tflopt.targets.in_place import premature_overwrites

# A least-squares fit of atanh(erf(x)) / x in x^2, highest power first. It gives erf to 1.1e-7.
_ERF_TERMS = (
    1.40409853e-07, -5.63518918e-06, 8.74036355e-05, -0.000619141678, -0.000192519344,
    0.102769287, 1.12837926,
)  # fmt: skip
_ERF_IS_ONE = 4.0


def stand_in(model: Model, path: Path, child: Child) -> Path | Model:
    """Changes `model`, and returns what to run: the file itself wherever LiteRT can read it."""
    session = _session(model, child)
    if any(op.kind in (Kind.CUSTOM, *EXPANDABLE) for op in model.ops):
        names = [n for n in PASSES if n == EXPAND_CIRCLE_OPS or n.startswith("resolve_")]
        # Erf has a formula of its own here, so that those of the passes are not their own judges.
        erf = Rule(_erf, (), Scope.OP, (Kind.CUSTOM,))
        rules = dict.fromkeys([erf, *(rule for name in names for rule in PASSES[name].rules)])
        run_plan(session, [Step([Selected(rule, "", True) for rule in rules])], Step([]))
    return model if session.rewrites or model.format is Format.CIRCLE else path


def repair(model: Model, child: Child) -> bool:
    """Gives an original the guards that its result has. Says whether it needed any."""
    spoiled = [graph for graph in model.graphs if any(premature_overwrites(graph.ops))]
    for graph in spoiled:
        graph.remove_dead()  # An operator that nothing reads can overwrite too.
    guard(session := _session(model, child))
    return bool(spoiled or session.rewrites)


def _session(model: Model, child: Child) -> Session:
    return Session(model, Format.TFLITE, Target(model, Limits()), Settings(), child)


def _erf(op: Op, b: Builder) -> Tensor | None:
    if op.custom_code.removeprefix("Flex") != "Erf" or not op.input.dtype.is_float:
        return None
    x = b.binary(Kind.MAXIMUM, b.binary(Kind.MINIMUM, op.input, _ERF_IS_ONE), -_ERF_IS_ONE)
    square = b.mul(x, x)
    series = b.add(b.mul(square, _ERF_TERMS[0]), _ERF_TERMS[1])
    for term in _ERF_TERMS[2:]:
        series = b.add(b.mul(series, square), term)
    return b.op(Kind.TANH, b.mul(series, x))
