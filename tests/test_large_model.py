"""A model that no flatbuffer can hold."""

import shutil
import subprocess

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from support.command import COMMAND
from tflopt import api
from tflopt.ir import Kind
from tflopt.recipes import Sketch

WIDTH, LAYERS = 8192, 9


def write_model(path):
    """The layers' weights are overlapping windows on one array, to spare this process's memory."""
    m = Sketch()
    pool = np.random.default_rng(0).random(WIDTH * WIDTH + LAYERS, np.float32) - np.float32(0.5)
    x = m.input((1, WIDTH))
    for layer in range(LAYERS):
        weights = pool[layer : layer + WIDTH * WIDTH].reshape(WIDTH, WIDTH)
        x = m.op(Kind.RELU, m.op(Kind.FULLY_CONNECTED, x, weights, m.random(WIDTH)))
    api.save(m.model(x), path)


def result_of(path):
    interpreter = Interpreter(str(path))
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, Sketch().random(1, WIDTH))
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def test_a_model_above_2_gb_is_optimized_and_verified(tmp_path):
    if shutil.disk_usage(tmp_path).free < 10e9:
        pytest.skip("it needs 10 GB of free disk")
    source, out = tmp_path / "in.tflite", tmp_path / "out.tflite"
    try:
        write_model(source)
        run = subprocess.run([*COMMAND, source, out, "--strict"], capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
        assert out.stat().st_size > 2**31
        assert api.load(out).op_counts() == {"FULLY_CONNECTED": LAYERS}
        np.testing.assert_array_equal(result_of(out), result_of(source))
    finally:
        source.unlink(missing_ok=True)
        out.unlink(missing_ok=True)
