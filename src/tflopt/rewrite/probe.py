"""Finds out which passes would change a model, without changing it for the next pass."""

from collections.abc import Callable, Iterator

from tflopt.errors import TfloptError
from tflopt.ops.inference import infer_shapes
from tflopt.rewrite.driver import remove_dead_code, run_step
from tflopt.rewrite.plan import Step
from tflopt.rewrite.rules import PASSES
from tflopt.rewrite.session import Selected, Session


class _WouldChange(Exception):
    pass


def _stop() -> None:
    raise _WouldChange


def applicable_passes(new_session: Callable[[], Session]) -> Iterator[str]:
    """Stops each pass just before its first rewrite. One that edits otherwise costs a reload."""
    session = None
    for name, entry in sorted(PASSES.items()):
        if session is None:
            session = new_session()
            infer_shapes(session.model)
            remove_dead_code(session)
            session.rewrites.clear()
            session.before_replace = _stop
        would_change = False
        try:
            run_step(session, Step([Selected(rule, name, True) for rule in entry.rules], once=True))
        except _WouldChange:
            would_change = True
        except TfloptError:  # It needs an option, or does not suit this model.
            session = None
            continue
        if would_change or session.rewrites:
            yield name
        if session.rewrites:
            session = None
