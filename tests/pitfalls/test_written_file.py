"""A rewritten file hangs together, and one whose buffers do not fit is refused."""

import math

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import flexbuffers

from support import optimized, rewritten, run_model
from support.independent import describe
from support.oracle import RESOLVERS
from support.rewriting import as_bytes
from support.samples import altered, wasteful_bytes, with_metadata
from tflopt.errors import InputError
from tflopt.formats import loads
from tflopt.ir import DType, Kind, Signature, Tensor
from tflopt.recipes import Sketch


@pytest.mark.parametrize("has_bias", [False, True])
def test_folded_constants_get_buffers_of_their_own_length(has_bias):
    m = Sketch()
    operands = m.input((1, 4, 4, 2)), m.random(3, 3, 3, 2), m.random(3) if has_bias else None
    y = m.add(m.mul(m.op(Kind.CONV_2D, *operands), m.random(3)), m.random(3))
    model = schema.ModelT.InitFromPackedBuf(rewritten(m.model(y), "fuse_batchnorm_with_conv"), 0)
    (layer,), tensors = model.subgraphs[0].operators, model.subgraphs[0].tensors
    for tensor in (tensors[index] for index in layer.inputs[1:]):
        assert len(model.buffers[tensor.buffer].data) == 4 * math.prod(tensor.shape)


def test_a_bias_with_the_buffer_of_its_filter_is_refused():
    def mix_up(model):
        graph = model.subgraphs[0]
        weights, bias = (graph.tensors[index] for index in graph.operators[0].inputs[1:])
        bias.buffer = weights.buffer

    with pytest.raises(InputError, match="but has 432"):
        loads(altered(wasteful_bytes(), mix_up))


@pytest.mark.parametrize("missing", [0, 1])
def test_a_buffer_that_starts_in_the_file_must_also_end_there(missing):
    start, content = 4096, wasteful_bytes()
    weights = next(loads(content).ops).inputs[1].constant.stored.tobytes()

    def move_outside(model):
        graph = model.subgraphs[0]
        number = graph.tensors[graph.operators[0].inputs[1]].buffer
        model.buffers[number] = schema.BufferT(offset=start, size=len(weights))

    outside = altered(content, move_outside).ljust(start, b"\0") + weights
    if missing:
        with pytest.raises(InputError, match="past its end"):
            loads(outside[:-missing])
    else:
        assert describe(rewritten(outside, level=0)) == describe(content)


def test_every_use_of_a_custom_matmul_gets_the_built_in_result():
    m = Sketch()
    options = bytes(flexbuffers.Dumps({"transpose_a": False, "transpose_b": False}))
    x, matrix, result = m.random(2, 3), m.random(3, 5), Tensor("", DType.FLOAT32, (2, 5))
    (product,) = m.custom("MatMul", m.input(x.shape), matrix, results=[result], options=options)
    model = m.model([m.op(Kind.NEG, product), product, m.mul(product, product)])
    after, y = rewritten(model, "resolve_customop_matmul"), x @ matrix
    for resolver in RESOLVERS:
        np.testing.assert_allclose(run_model(after, [x], resolver), [-y, y, y * y], atol=1e-5)


@pytest.mark.parametrize(("target", "left"), [("cpu", 0), ("gpu", 1), ("portable", 1)])
def test_a_deconvolution_gets_no_activation_that_a_target_would_refuse(target, left):
    m = Sketch()
    model = m.model(m.op(Kind.RELU, m.transpose_conv(m.input((1, 4, 4, 3)), 4)))
    assert optimized(model, level=2, target=target)["RELU"] == left


def test_a_signature_survives_a_rewrite_that_adds_metadata():
    m = Sketch()
    x = m.input((16, 16))
    y = m.op(Kind.TANH, m.op(Kind.TANH, m.add(x, 0.0)))
    model = m.model(y)
    model.signatures = [Signature("serve", model.main, [("x", x)], [("y", y)])]
    after = rewritten(with_metadata(as_bytes(model), "mine", b"text"), "plan_memory", level=1)
    assert dict(describe(after)["metadata"]).keys() == {b"mine", b"OfflineMemoryAllocation"}
    assert loads(after).op_counts() == {"TANH": 2}
    values = m.random(16, 16)
    got = Interpreter(model_content=after).get_signature_runner("serve")(x=values)
    np.testing.assert_allclose(got["y"], np.tanh(np.tanh(values)), atol=1e-5)
