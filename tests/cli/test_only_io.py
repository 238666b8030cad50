import pytest

from support.command import tflopt
from tflopt.formats import dumps, load
from tflopt.ir import Format
from tflopt.recipes import Sketch

NCHW, NHWC = (1, 3, 4, 5), (1, 4, 5, 3)


@pytest.mark.parametrize("names", [["x1"], ["y0"], ["x0", "y1"]])
def test_only_the_named_tensors_turn_channels_last(names, tmp_path):
    m = Sketch()
    first, second = m.input(NCHW), m.input(NCHW)
    y = m.conv(m.transpose(m.sub(first, second), (0, 2, 3, 1)), 3, padding="SAME")
    y = m.transpose(y, (0, 3, 1, 2))
    source, result = tmp_path / "in.tflite", tmp_path / "out.tflite"
    source.write_bytes(dumps(m.model([y, m.mul(y, second)]), Format.TFLITE))
    flags = ["-O2", "--strict", "--nchw_to_nhwc_input_shape", "--nchw_to_nhwc_output_shape"]
    flags += [f"--only-io={name}" for name in names]
    tflopt(source, result, *flags)
    graph = load(result).graphs[0]
    shapes = {tensor.name: tensor.shape for tensor in (*graph.inputs, *graph.outputs)}
    assert shapes == {name: NHWC if name in names else NCHW for name in ("x0", "x1", "y0", "y1")}


@pytest.mark.parametrize("flag", ["--nchw_to_nhwc_input_shape", "--nchw_to_nhwc_output_shape"])
def test_an_input_that_is_also_an_output_keeps_its_name_and_shape(flag, tmp_path):
    m = Sketch()
    passed = m.input(NCHW)
    source, result = tmp_path / "in.tflite", tmp_path / "out.tflite"
    source.write_bytes(dumps(m.model([passed, m.mul(passed, m.input(NCHW))]), Format.TFLITE))
    assert "'x0' is both an input and an output" in tflopt(source, result, flag).output
    graph = load(result).main
    assert [(t.name, t.shape) for t in (graph.inputs[0], graph.outputs[0])] == [("x0", NCHW)] * 2
