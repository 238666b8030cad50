"""What travels with a graph: metadata, the zip, large buffers, unusual encodings."""

import io
import struct
import zipfile

import numpy as np
import pytest
import tflite
from ai_edge_litert import schema_py_generated as schema

from support import assert_same_results, rewritten
from support.independent import buffer_offsets, describe
from support.samples import altered, wasteful_bytes, with_archive, with_metadata
from tflopt.errors import InputError
from tflopt.formats import dumps, loads, writer
from tflopt.formats.schema import enumeration
from tflopt.ir import Constant, DType, Format, Kind
from tflopt.recipes import Sketch


def metadata(content):
    return dict(describe(content)["metadata"])


@pytest.mark.parametrize("file_format", Format)
def test_the_ir_names_every_operator_and_type_of_the_schema(file_format):
    operators = enumeration(file_format, "BuiltinOperator").numbers.keys()
    assert operators - Kind.__members__.keys() == {"PLACEHOLDER_FOR_GREATER_OP_CODES"}
    assert enumeration(file_format, "TensorType").numbers.keys() <= DType.__members__.keys()


def test_the_zip_is_rebuilt_with_offsets_from_the_start_of_the_file():
    after = rewritten(with_archive(wasteful_bytes(), labels="cat\ndog\n"))
    assert zipfile.ZipFile(io.BytesIO(after)).read("labels") == b"cat\ndog\n"
    # zipfile forgives shifted offsets, and other readers do not.
    (directory,) = struct.unpack_from("<I", after, len(after) - 6)
    (member,) = struct.unpack_from("<I", after, directory + 42)
    assert after[directory : directory + 4] == b"PK\1\2"
    assert after[member : member + 4] == b"PK\3\4"


@pytest.mark.parametrize("name", ["OfflineMemoryAllocation", "ONE_op_table"])
def test_metadata_that_indexes_the_graph_lasts_only_until_it_changes(name):
    before = with_metadata(with_metadata(wasteful_bytes(), name, b"plan"), "mine", b"text")
    assert metadata(rewritten(before, level=0)) == metadata(before)
    assert metadata(rewritten(before)) == {b"mine": b"text"}


def test_control_dependencies_follow_their_operators():
    name = "model_control_dependencies"
    conv_before_tanh = with_metadata(wasteful_bytes(), name, bytes([1, 1, 1, 0, 2 * 4]))
    after = rewritten(conv_before_tanh, "remove_redundant_transpose")
    assert [op.kind for op in loads(after).ops] == [Kind.CONV_2D, Kind.RELU, Kind.TANH]
    assert metadata(after)[name.encode()] == bytes([1, 1, 1, 0, 2 * 2])


@pytest.mark.parametrize(("stated", "expected"), [(b"1.5.0", b"2.13.0"), (b"2.17.0", b"2.17.0")])
def test_the_minimum_runtime_rises_with_a_new_operator_version(stated, expected):
    m = Sketch()
    model = m.model(m.op(Kind.RELU, m.transpose_conv(m.input((1, 4, 4, 2)), 3)))
    before = with_metadata(
        dumps(model, Format.TFLITE), "min_runtime_version", stated.ljust(16, b"\0")
    )
    after = rewritten(before, "fuse_activation_function")
    assert [op.version for op in loads(after).ops] == [4]
    assert metadata(after)[b"min_runtime_version"] == expected.ljust(16, b"\0")


def test_weights_that_do_not_fit_the_flatbuffer_are_found_by_offset(monkeypatch):
    before = with_archive(wasteful_bytes(), labels="cat")
    monkeypatch.setattr(writer, "FLATBUFFER_LIMIT", 100)
    outside = dumps(loads(before), Format.TFLITE)
    monkeypatch.undo()
    assert tflite.Model.GetRootAs(outside, 0).Buffers(1).Offset() > 1
    assert b"buffer_location" in outside
    assert all(offset % 16 == 0 for offset in buffer_offsets(outside))
    assert describe(outside) == describe(before)
    assert_same_results(before, outside, tolerance=0)
    assert dumps(loads(outside), Format.TFLITE) == dumps(loads(before), Format.TFLITE)


def test_weights_are_views_on_the_file():
    content = wasteful_bytes()
    weights = next(loads(content).ops).inputs[1].constant.stored
    assert np.shares_memory(weights, np.frombuffer(content, np.uint8))
    assert not weights.flags.writeable


def test_unsorted_operators_are_sorted():
    before = wasteful_bytes()
    backwards = altered(before, lambda model: model.subgraphs[0].operators.reverse())
    assert_same_results(before, rewritten(backwards, level=0), tolerance=0)


def test_scale_tensors_stay_alive_and_are_renumbered():
    def make_blockwise(model):
        tensors = model.subgraphs[0].tensors
        tensors.append(schema.TensorT([4], name="scales"))
        details = schema.BlockwiseQuantizationT(len(tensors) - 1, -1, 32)
        weights = tensors[model.subgraphs[0].operators[0].inputs[1]]
        weights.quantization = schema.QuantizationParametersT(detailsType=2, details=details)

    circle = rewritten(altered(wasteful_bytes(), make_blockwise), output_format=Format.CIRCLE)
    graph = schema.ModelT.InitFromPackedBuf(dumps(loads(circle), Format.TFLITE), 0).subgraphs[0]
    details = graph.tensors[graph.operators[0].inputs[1]].quantization.details
    assert (graph.tensors[details.scales].name, details.zeroPoints) == (b"scales", -1)
    assert len(graph.operators) < 5


def test_a_name_that_is_not_utf8_survives():
    def rename(model):
        model.subgraphs[0].tensors[0].name = b"caf\xe9"

    assert describe(rewritten(altered(wasteful_bytes(), rename)))["graphs"][0]["tensors"][0][
        "Name"
    ] == (b"caf\xe9")


@pytest.mark.parametrize(
    ("dtype", "values", "packed"),
    [(DType.INT4, [-8, 7, -1], b"\x78\x0f"), (DType.INT2, [1, -2, -1, 0, 1], b"\x39\x01")],
)
def test_narrow_integers_are_packed_low_bits_first(dtype, values, packed):
    tensor = Sketch().constant(Constant.of(values, dtype))
    assert tensor.data.tobytes() == packed
    assert tensor.constant.stored.tolist() == values


def test_a_type_that_circle_lacks_is_refused_by_name():
    m = Sketch()
    model = m.model(m.op(Kind.CAST, Constant.of([1], DType.INT2), like=(DType.FLOAT32, None)))
    with pytest.raises(InputError, match=r"INT2 .* \.circle file cannot express"):
        dumps(model, Format.CIRCLE)
