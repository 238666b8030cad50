"""Bad input gets status 3 and one line that names the cause."""

import io
import random
import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from fuzz.damage import run_damaged
from support import rewritten
from support.command import tflopt
from support.samples import altered, wasteful_bytes, with_archive, with_metadata
from tflopt.errors import InputError

GOOD = wasteful_bytes()


def setting(path, value):
    """GOOD with one attribute changed. `path` starts from the model, graph `g` or operator `op`."""

    def change(model):
        graph = model.subgraphs[0]
        owner, _, name = path.rpartition(".")
        scope = {"model": model, "g": graph, "op": graph.operators[0]}
        setattr(eval(owner, scope), name, value(graph) if callable(value) else value)

    return altered(GOOD, change)


def calling_itself(model):
    op = model.subgraphs[0].operators[1]
    model.operatorCodes[op.opcodeIndex] = schema.OperatorCodeT(119, None, 1, 119)
    op.builtinOptionsType, op.builtinOptions = (
        schema.BuiltinOptions.WhileOptions,
        schema.WhileOptionsT(),
    )


def calling_a_graph_without_results(model):
    calling_itself(model)
    model.subgraphs.append(schema.SubGraphT())
    model.subgraphs[0].operators[1].builtinOptions = schema.WhileOptionsT(1, 1)


def with_a_bzip2_archive():
    file = io.BytesIO(GOOD)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("labels", "cat")
    return file.getvalue()


def with_a_newer_field():
    class NewerOptions:
        def Pack(self, builder):
            builder.StartObject(12)
            builder.PrependInt32Slot(11, 1, 0)
            return builder.EndObject()

    return setting("op.builtinOptions", NewerOptions())


def with_one_table_listed_endlessly():
    builder = flatbuffers.Builder()
    offset = schema.TensorT([1]).Pack(builder)
    for table, field in (("SubGraph", "Tensors"), ("Model", "Subgraphs")):
        builder.StartVector(4, 20_000, 4)
        for _ in range(20_000):
            builder.PrependUOffsetTRelative(offset)
        listed = builder.EndVector()
        getattr(schema, f"{table}Start")(builder)
        getattr(schema, f"{table}Add{field}")(builder, listed)
        offset = builder.EndObject()
    builder.Finish(offset, b"TFL3")
    return bytes(builder.Output())


DAMAGED = {
    "empty": (b"", "it is empty"),
    "truncated structure": (GOOD[:200], "truncated"),
    "truncated weights": (GOOD[:-3], "truncated"),
    "LFS pointer": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS"),
    "ONNX": (b"\x08\x08\x12\x07pytorch\x1a\x032.1:\x00", "ONNX"),
    "task bundle": (b"\0\0" + with_archive(b"", model=GOOD), ".task bundle"),
    "zip": (with_archive(b"", model=GOOD), "zip archive"),
    "web page": (b"<!DOCTYPE html><title>Not found</title>", "web page"),
    "noise": (bytes(range(50, 150)), "not a TFLite or Circle model"),
    "trailing bytes": (GOOD + b"signature", "9 bytes follow the model"),
    "truncated zip": (with_archive(GOOD, labels="cat")[:-5], "not a whole zip"),
    "no subgraph": (setting("model.subgraphs", []), "no subgraph"),
    "tensor index": (setting("op.inputs", [0, 99, 2]), "tensor 99"),
    "negative index": (setting("g.outputs", [-2]), "tensor -2"),
    "buffer index": (setting("g.tensors[0].buffer", 77), "buffer 77"),
    "opcode index": (setting("op.opcodeIndex", 55), "operator code 55"),
    "signature index": (setting("model.signatureDefs[0].subgraphIndex", 4), "subgraph 4"),
    "missing operand": (setting("op.inputs", [0]), "CONV_2D operator in it has the wrong number"),
    "LSTM operands": (setting("model.operatorCodes[0].builtinCode", 44), "wrong number"),
    "stride of 0": (setting("op.builtinOptions.strideH", 0), "has a stride_h of 0"),
    "cycle": (setting("op.inputs", lambda g: [g.outputs[0], *g.operators[0].inputs[1:]]), "cycle"),
    "two writers": (setting("op.outputs", lambda g: g.outputs), "written twice"),
    "short buffer": (setting("model.buffers[1].data", np.ones(5, np.uint8)), "but has 5"),
    "long buffer": (setting("model.buffers[1].data", np.ones(999, np.uint8)), "but has 999"),
    "weights without data": (setting("model.buffers[1].data", None), "which has no data"),
    "offset past the end": (setting("model.buffers[0].offset", 10**9), "past its end"),
    "unfit call": (altered(GOOD, calling_a_graph_without_results), "the subgraph that it calls"),
    "bzip2": (with_a_bzip2_archive(), "other than deflate"),
    "recursion": (altered(GOOD, calling_itself), "recursively"),
    "newer field": (with_a_newer_field(), "Conv2DOptions table has an unknown field"),
    "newer operator": (setting("model.operatorCodes[0].builtinCode", 999), "unknown operator 999"),
    "newer type": (setting("g.tensors[0].type", 100), "unknown value 100"),
    "newer options": (setting("op.builtinOptionsType", 200), "unknown value 200"),
    "compressed": (with_metadata(GOOD, "COMPRESSION_METADATA", b"x"), "compressed for Micro"),
    "bad control edge": (
        with_metadata(GOOD, "model_control_dependencies", b"\1\1\1\4\2"),
        "not fit",
    ),
    "endless tables": (with_one_table_listed_endlessly(), "more tables than"),
}


@pytest.fixture(params=["IN OUT", "verify IN GOOD", "verify GOOD IN", "inspect IN", "bench IN"])
def refusal(request, out, tmp_path_factory):
    """Gives the one line with which a command refuses a path."""
    good = tmp_path_factory.mktemp("good") / "good.tflite"
    good.write_bytes(GOOD)

    def line_for(path):
        paths = {"IN": path, "OUT": out, "GOOD": good}
        run = tflopt(*(paths.get(word, word) for word in request.param.split()), status=3)
        assert not run.stdout
        (line,) = run.stderr.splitlines()
        return line.partition(f"{path}: ")[2]

    return line_for


@pytest.mark.parametrize(("content", "cause"), DAMAGED.values(), ids=DAMAGED)
def test_the_cause_is_named_and_nothing_is_written(content, cause, source, refusal):
    source.write_bytes(content)
    assert cause in refusal(source)
    assert list(source.parent.iterdir()) == [source]


@pytest.mark.parametrize(
    ("name", "cause"),
    [(".", "Is a directory"), ("gone", "No such file"), ("/dev/null", "a device")],
)
def test_what_is_no_file_is_named(name, cause, tmp_path, refusal):
    assert cause in refusal(tmp_path / name)


@pytest.mark.parametrize("seed", range(8))
def test_mutated_files_are_refused_or_rewritten(seed):
    """Any other exception would reach the user as a traceback."""
    generator = random.Random(seed)
    outcomes = set()
    for _ in range(100):
        content = bytearray(GOOD)
        for _ in range(generator.choice((1, 1, 2, 4))):
            content[generator.randrange(8, len(GOOD))] = generator.choice((0, 1, 2, 4, 127, 255))
        try:
            outcomes.add(rewritten(bytes(content))[4:8])
        except InputError:
            outcomes.add("refused")
    assert outcomes == {b"TFL3", "refused"}


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_damaged_recipes_end_in_a_status(first, tmp_path):
    runs = (run_damaged(seed, tmp_path, "--no-verify") for seed in range(first, first + 50))
    assert {run.exit_code for run in runs} == {0, 3}
