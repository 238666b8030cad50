"""What a rule builds its replacement with."""

from tflopt.rewrite.session import Session
from tflopt.rewrite.shorthands import Shorthands


class Builder(Shorthands):
    """What it makes is staged, and dropped if the rule or the engine refuses."""

    def __init__(self, session: Session, position: int, named: bool) -> None:
        super().__init__(position)
        self.session = session
        self.named = named
        """Whether the user asked for this pass by name, and so overrides caution."""
