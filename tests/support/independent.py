"""A model as the `tflite` package and zipfile see it, without any of tflopt's code."""

import hashlib
import inspect
import io
import zipfile

import flatbuffers
import numpy as np
import tflite

_OPTION_TABLES = {
    number: name for name, number in vars(tflite.BuiltinOptions).items() if name[0] != "_"
}
_SKIPPED = ("Init", "GetRootAs", "IsNone", "AsNumpy", "Length", "BufferHasIdentifier")


def _plain(value):
    if isinstance(value, np.ndarray):
        return value.tobytes()
    return _fields(value) if hasattr(value, "_tab") else value


def _fields(table, without=()):
    """Every field that the generated class can read. Unions and absent vectors are None."""
    found = {}
    for name, method in inspect.getmembers(table, inspect.ismethod):
        if name[0] == "_" or name in without or any(word in name for word in _SKIPPED):
            continue
        if hasattr(table, f"{name}AsNumpy"):
            found[name] = _plain(getattr(table, f"{name}AsNumpy")()) or None
        elif hasattr(table, f"{name}Length"):
            found[name] = [_plain(item) for item in _items(table, name)]
        else:
            value = method()
            found[name] = None if hasattr(value, "Pos") else _plain(value)
    return found


def _items(table, name):
    return [getattr(table, name)(i) for i in range(getattr(table, f"{name}Length")())]


def _buffer(model, content, index):
    buffer = model.Buffers(index)
    if buffer.Offset() > 1:
        return content[buffer.Offset() : buffer.Offset() + buffer.Size()]
    return buffer.DataAsNumpy().tobytes() if buffer.DataLength() else b""


def _operator(model, op):
    code = model.OperatorCodes(op.OpcodeIndex())
    found = _fields(op, without=("OpcodeIndex", "BuiltinOptionsType"))
    # The package reads only the old field of a small code, where runtimes take the larger one.
    wide = code._tab.GetSlot(10, 0, flatbuffers.number_types.Int32Flags)
    found["code"] = (
        max(code.DeprecatedBuiltinCode(), wide, key=abs),
        code.CustomCode() or None,
        code.Version(),
    )
    raw = op.BuiltinOptions()
    found["options type"] = raw and op.BuiltinOptionsType()  # Without a table, it says nothing.
    if raw and op.BuiltinOptionsType() in _OPTION_TABLES:
        options = getattr(tflite, _OPTION_TABLES[op.BuiltinOptionsType()])()
        options.Init(raw.Bytes, raw.Pos)
        found["options"] = _fields(options)
    return found


def _tensor(model, content, tensor):
    data = _buffer(model, content, tensor.Buffer())
    found = _fields(tensor, without=("Buffer",))
    return found | {"Name": tensor.Name() or b"", "data": hashlib.sha256(data).digest()}


def describe(content):
    """All but the numbering of buffers and operator codes, which carries no meaning."""
    model = tflite.Model.GetRootAs(content, 0)
    graphs = [
        {
            "name": graph.Name() or b"",
            "inputs": _items(graph, "Inputs"),
            "outputs": _items(graph, "Outputs"),
            "tensors": [_tensor(model, content, t) for t in _items(graph, "Tensors")],
            "operators": [_operator(model, op) for op in _items(graph, "Operators")],
        }
        for graph in _items(model, "Subgraphs")
    ]
    metadata = [(m.Name(), _buffer(model, content, m.Buffer())) for m in _items(model, "Metadata")]
    return {
        "identifier": content[4:8],
        "version": model.Version(),
        "description": model.Description(),
        "graphs": graphs,
        "signatures": [_fields(entry) for entry in _items(model, "SignatureDefs")],
        # It says where the buffers lie, so it must follow the output.
        "metadata": [entry for entry in metadata if entry[0] != b"buffer_location"],
        "unnamed": [_buffer(model, content, i) for i in _items(model, "MetadataBuffer")],
        "archive": _archive(content),
    }


def _archive(content):
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return None
    archive = zipfile.ZipFile(io.BytesIO(content))
    return [(m.filename, m.compress_type, archive.read(m)) for m in archive.infolist()]


def buffer_offsets(content):
    """Where in the file each non-empty buffer starts."""
    buffers = _items(tflite.Model.GetRootAs(content, 0), "Buffers")
    inline = [b._tab.Vector(b._tab.Offset(4)) for b in buffers if b.DataLength()]
    return inline + [b.Offset() for b in buffers if b.Offset() > 1]
