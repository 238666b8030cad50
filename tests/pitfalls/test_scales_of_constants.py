"""Quantization parameters follow the data of a constant."""

import numpy as np
import pytest

from support import assert_same_results, optimized, rewritten
from support.rewriting import as_bytes
from support.samples import altered
from tflopt.formats import loads
from tflopt.ir import Constant, DType, Kind, Quant
from tflopt.recipes import Sketch, int8

MOVES = {
    "EXPAND_DIMS": lambda m, x: m.op(Kind.EXPAND_DIMS, x, 0),
    "RESHAPE": lambda m, x: m.op(Kind.RESHAPE, x, [3, 1, 3]),
    "TRANSPOSE": lambda m, x: m.op(Kind.TRANSPOSE, m.op(Kind.EXPAND_DIMS, x, 0), [1, 2, 0]),
}


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("move", MOVES)
def test_the_quantized_axis_is_renumbered_when_a_constant_gains_an_axis(move, axis):
    m = Sketch()
    weights = m.op(Kind.DEQUANTIZE, m.quantized(m.random(3, 3) * [1, 4, 16], axis))
    model = m.model(m.mul(m.input((3, 3, 3)), MOVES[move](m, weights)))
    assert optimized(model, "fold_constants", tolerance=0) == {"DEQUANTIZE": 1, "MUL": 1}


def test_a_new_int16_bias_has_the_scale_of_input_times_weights():
    m = Sketch()
    x = m.input((2, 8), (DType.INT16, Quant(1e-4)))
    inner = m.dense(x, 4, like=(DType.INT16, Quant(4e-4)))
    shift = m.quantized(m.random(4))
    wide = Constant(shift.stored.astype(np.int16), DType.INT16, shift.quant)
    before = as_bytes(m.model(m.add(inner, wide, like=(DType.INT16, Quant(2e-4)))))
    after = rewritten(before, "fuse_add_with_fully_connected")
    assert_same_results(before, after, steps=1)
    (layer,) = loads(after).ops
    data, weights, bias = layer.inputs
    assert bias.dtype is DType.INT64
    np.testing.assert_allclose(bias.quant.scales, weights.quant.scales * data.quant.scale, 1e-6)


def test_a_bias_that_states_the_quantized_axis_of_its_filter_is_still_per_channel():
    def misstate_the_axis(model):
        graph = model.subgraphs[0]
        graph.tensors[graph.operators[0].inputs[2]].quantization.quantizedDimension = 3

    m = Sketch()
    y = m.depthwise(m.input((1, 4, 4, 4), int8(0.01)), like=int8(0.02))
    sound = as_bytes(m.model(m.mul(y, m.quantized([1, -1.1, 1.2, 1]), like=int8(0.02))))
    after = rewritten(altered(sound, misstate_the_axis), level=2)
    assert loads(after).op_counts() == {"DEPTHWISE_CONV_2D": 1}
    # LiteRT does not load the misstated file.
    assert_same_results(sound, after, steps=1)
