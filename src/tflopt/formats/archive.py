"""The zip of labels and vocabularies that may follow the flatbuffer."""

import copy
import io
import shutil
import zipfile
import zlib
from typing import BinaryIO

from tflopt.errors import InputError

_DAMAGED = (zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError, OSError)
# With any other method, zipfile may unpack a few bytes to gigabytes in one piece.
_STREAMED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def read_archive(trailer: memoryview) -> zipfile.ZipFile | None:
    """What follows the model's last byte must be padding, a zip, or padding and then a zip."""
    content = bytes(trailer)
    padding = len(content) - len(content.lstrip(b"\0"))
    if padding == len(content):
        return None
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        if any(member.compress_type not in _STREAMED_METHODS for member in archive.infolist()):
            raise InputError("its appended zip is compressed by a method other than deflate")
        start = min((member.header_offset for member in archive.infolist()), default=padding)
        if start == padding and archive.testzip() is None:
            return archive
    except _DAMAGED:
        pass
    raise InputError(f"{len(content)} bytes follow the model, and they are not a whole zip archive")


def write_archive(archive: zipfile.ZipFile, file: BinaryIO) -> None:
    """Builds it anew, because its offsets count from the start of the model file."""
    with zipfile.ZipFile(file, "w") as rebuilt:
        rebuilt.comment = archive.comment
        for member in archive.infolist():
            with archive.open(member) as old, rebuilt.open(copy.copy(member), "w") as new:
                shutil.copyfileobj(old, new)
