"""What verification found, when it found no fault."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from tflopt.errors import ModelsDifferError

_MOST_LINES = 5


@dataclass(frozen=True)
class Unchecked:
    """A changed region that could not be compared."""

    tensor: str
    passes: tuple[str, ...]
    reason: str

    def __str__(self) -> str:
        passes = f" ({', '.join(self.passes)})" if self.passes else ""
        return f"'{self.tensor}'{passes}: {self.reason}"


@dataclass(frozen=True)
class Change:
    """The largest difference in a tensor, as a share of its largest value."""

    tensor: str
    share: float

    def __str__(self) -> str:
        return f"'{self.tensor}' by {100 * self.share:.2g}% of its largest value"


@dataclass
class Verdict:
    regions: int = 0
    """How many changed regions were compared."""
    outputs: int = 0
    """How many final outputs were compared."""
    unchecked: list[Unchecked] = field(default_factory=list)
    lossy: dict[str, Change] = field(default_factory=dict)
    """For each lossy pass, the result of its own that it moved most."""
    output_change: Change | None = None
    """The final output that moved most, if any did."""
    notes: list[str] = field(default_factory=list)

    @property
    def status(self) -> str:
        if not self.unchecked:
            return "verified"
        return "partly verified" if self.regions or self.outputs else "not verified"

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def record_output_changes(self, changes: Iterable[Change]) -> None:
        for change in changes:
            if change.share > (self.output_change.share if self.output_change else 0):
                self.output_change = change

    def require_complete(self) -> None:
        """For --strict."""
        if self.unchecked:
            count = _counted(len(self.unchecked), "changed region")
            raise ModelsDifferError(f"--strict: {count} not checked; first {self.unchecked[0]}")

    def as_data(self) -> dict[str, Any]:
        """Plain data, for JSON."""
        return {"status": self.status, **asdict(self)}

    def __str__(self) -> str:
        counts = f"{_counted(self.regions, 'changed region')}, {_counted(self.outputs, 'output')}"
        lines = [f"{self.status}: {counts}"]
        lines += [f"lossy: {name} moved {change}" for name, change in self.lossy.items()]
        if self.output_change and (self.lossy or self.output_change.share >= 1e-3):
            lines.append(f"largest change of an output: {self.output_change}")
        lines += [f"not checked: {region}" for region in self.unchecked[:_MOST_LINES]]
        if len(self.unchecked) > _MOST_LINES:
            lines.append(f"not checked: {len(self.unchecked) - _MOST_LINES} more")
        return "\n".join(lines + [f"note: {note}" for note in self.notes])


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
