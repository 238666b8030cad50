"""Maps files read-only, and keeps their pages from piling up in this process."""

import mmap
import os
from pathlib import Path
from weakref import WeakSet

from tflopt.errors import InputError
from tflopt.ir import Array

_MAPS: WeakSet[mmap.mmap] = WeakSet()


def map_file(path: Path) -> mmap.mmap | bytes:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError("it is a pipe or a device; save the model to a file")
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size == 0:
            return b""
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    _MAPS.add(mapped)
    return mapped


def page_in(data: Array) -> None:
    """A write that has to fetch the pages of its own source takes twice as long."""
    data[:: mmap.PAGESIZE].tobytes()


def release_mapped_pages() -> None:
    """Views stay valid: a page that is read again comes back from the file."""
    if hasattr(mmap, "MADV_DONTNEED"):
        for mapped in _MAPS:
            mapped.madvise(mmap.MADV_DONTNEED)
