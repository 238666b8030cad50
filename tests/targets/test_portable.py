"""The default target guards the devices that ran a model, and only those."""

import numpy as np
import pytest

from support import optimized, rewritten
from support.judges import ethos_u55_ops_on_cpu, needs_gpu, needs_micro, needs_vela
from support.probes import FORMS, OPERATORS, probe
from support.rewriting import as_bytes
from tflopt.formats import loads
from tflopt.ir import Kind
from tflopt.recipes import Sketch, int8
from tflopt.targets import Change, Limits, npu
from tflopt.targets.portable import Portable


def spelled_out_gelu(m, x):
    cube = m.mul(m.mul(x, x), x)
    tanh = m.op(Kind.TANH, m.mul(m.add(x, m.mul(cube, 0.044715)), np.sqrt(2 / np.pi)))
    return m.mul(m.mul(x, 0.5), m.add(tanh, 1))


def clamped_transpose_conv(m):
    return m.op(Kind.RELU, m.transpose_conv(m.input((1, 4, 4, 3)), 5))


@needs_micro
def test_a_model_that_ran_on_micro_gets_no_gelu(judges):
    m = Sketch()
    before = as_bytes(m.model(spelled_out_gelu(m, m.input((1, 8)))))
    after = rewritten(before)
    assert judges.micro(before).runs and judges.micro(after).runs
    assert rewritten(after) == after


def test_a_model_that_micro_refused_gets_its_gelu():
    m = Sketch()
    x = m.op(Kind.ATAN2, m.input((1, 8)), m.input((1, 8)))
    assert optimized(m.model(spelled_out_gelu(m, x)))["GELU"] == 1


def test_a_model_too_large_for_micro_gets_its_gelu():
    m = Sketch()
    x = m.dense(m.input((1, 2100)), 2100)
    assert optimized(m.model(spelled_out_gelu(m, x)))["GELU"] == 1


@needs_gpu
def test_a_model_that_ran_on_the_gpu_keeps_the_relu_after_transpose_conv(judges):
    m = Sketch()
    before = as_bytes(m.model(clamped_transpose_conv(m)))
    assert judges.gpu(rewritten(before)).runs
    assert not judges.gpu(rewritten(before, "fuse_activation_function")).runs


def test_a_model_that_the_gpu_refused_has_that_relu_fused():
    m = Sketch()
    y = m.op(Kind.L2_NORMALIZATION, clamped_transpose_conv(m))
    assert "RELU" not in optimized(m.model(y))


def test_an_integer_model_gets_no_operator_that_an_npu_lacks():
    m = Sketch()
    x = m.input((1, 4, 4, 4), int8(0.1))
    slow = m.op(Kind.SPACE_TO_DEPTH, x, block_size=2)
    fast = m.op(Kind.RESHAPE, x, slow.shape)
    target = Portable(m.model([slow, fast]), Limits())
    assert "NPU" in target.objection(Change([fast.producer], [slow.producer]))
    assert target.objection(Change([slow.producer], [fast.producer])) is None


@needs_vela
@pytest.mark.parametrize(
    "name",
    [
        *(Kind.CONV_2D, Kind.DIV, Kind.GATHER, Kind.GELU, Kind.SPACE_TO_DEPTH, Kind.TILE),
        *(Kind.DEPTH_TO_SPACE, Kind.SQRT, "mean_rank4", "reversing_slice"),
    ],
)
def test_the_npu_table_agrees_with_vela(name):
    content = as_bytes(probe((OPERATORS | FORMS)[name], "int8"))
    (op,) = loads(content).ops
    assert bool(npu.judge(op)) == bool(ethos_u55_ops_on_cpu(content))
