"""Small models that several test files use."""

import io
import zipfile

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from tflopt.formats import dumps
from tflopt.ir import Format, Kind, Signature
from tflopt.recipes import Sketch


def wasteful_model():
    """A convolution, a RELU that can be fused, and two transposes that cancel."""
    m = Sketch()
    conv = m.conv(m.input((1, 8, 8, 3)), 4)
    conv.name = "conv"
    swapped = m.transpose(m.op(Kind.RELU, conv), (0, 3, 1, 2))
    back = m.transpose(swapped, (0, 2, 3, 1))
    back.name = "back"
    model = m.model(m.op(Kind.TANH, back))
    graph = model.main
    model.signatures = [
        Signature("serve", graph, [("image", *graph.inputs)], [("map", *graph.outputs)])
    ]
    return model


def wasteful_bytes():
    return dumps(wasteful_model(), Format.TFLITE)


def altered(content, change):
    """The file after `change` has edited its generated object, whatever that breaks."""
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    change(model)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def with_metadata(content, name, blob):
    def add(model):
        model.buffers.append(schema.BufferT(data=list(blob)))
        model.metadata = [*(model.metadata or []), schema.MetadataT(name, len(model.buffers) - 1)]

    return altered(content, add)


def with_archive(content, **members):
    file = io.BytesIO(content)
    with zipfile.ZipFile(file, "a") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return file.getvalue()
