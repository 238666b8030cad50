"""Files to the IR and back."""

from tflopt.formats.files import format_for, load, loads, replacing
from tflopt.formats.metadata import drop_stale_metadata, note_stale_description
from tflopt.formats.writer import dump, dumps

__all__ = [
    "drop_stale_metadata",
    "dump",
    "dumps",
    "format_for",
    "load",
    "loads",
    "note_stale_description",
    "replacing",
]
