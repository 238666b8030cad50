"""Gives the original a run's lossy rewrites, so that other passes can be held to their limits."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from tflopt.ir import Model
from tflopt.rewrite import Effect
from tflopt.rewrite.driver import DEAD_CODE
from tflopt.rewrite.engine import run_plan
from tflopt.rewrite.plan import Step
from tflopt.rewrite.rules import Scope
from tflopt.rewrite.session import Rewrite, Session


class LossNotRepeated(Exception):
    """A lossy rule matched only after other passes had changed the graph."""


def repeat_losses(model: Model, session: Session) -> Session:
    """Changes `model`. Returns the record of the run as if its lossy rewrites had lost nothing."""
    rules = [selected for selected in session.rules_run if selected.rule.effect is Effect.LOSSY]
    target = type(session.target)(model, session.target.limits)
    again = Session(model, session.output_format, target, session.settings, session.child)
    step = Step(rules, once=any(selected.rule.scope is not Scope.OP for selected in rules))
    run_plan(again, [step], Step([]))
    if _losses(again.rewrites) != _losses(session.rewrites):
        raise LossNotRepeated
    rewrites = [  # Under this name they are blamed for nothing, and excuse nothing.
        done._replace(pass_name=DEAD_CODE) if done.effect is Effect.LOSSY else done
        for done in session.rewrites
    ]
    return replace(session, rewrites=rewrites)


def _losses(rewrites: Iterable[Rewrite]) -> Counter[str]:
    return Counter(done.rule for done in rewrites if done.effect is Effect.LOSSY)
