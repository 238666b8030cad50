"""Files that people pass by mistake, known by their first bytes."""

import re

_STRANGERS = {
    rb"\Z": "it is empty",
    rb"version https://git-lfs": "it is a Git LFS pointer; run `git lfs pull`",
    rb"\0{0,3}PK\x03\x04": "it is a zip archive, such as a .task bundle; unzip the models in it",
    rb"\x08[\x01-\x10][\x12\x1a\x22\x28\x32\x3a]": "it looks like ONNX or another protobuf",
    rb"\x89HDF": "it is a Keras HDF5 file; convert it to TFLite first",
    rb"LITERTLM": "it is a LiteRT-LM bundle; extract the models in it",
    rb"(?i)\s*<(!doctype|html)": "it is a web page, perhaps from a failed download",
}


def what_it_is(start: bytes) -> str:
    known = (text for pattern, text in _STRANGERS.items() if re.match(pattern, start))
    return next(known, "it is not a TFLite or Circle model")
