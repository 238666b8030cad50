"""Data from a file that the IR carries without modelling it."""

from typing import Any, NamedTuple


class Record(NamedTuple):
    """A table of either schema: snake_case field names, enum values by name, no default values."""

    table: str
    fields: dict[str, Any]
