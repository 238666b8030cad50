"""Files that load although something in them is off. What is off must not be rewritten."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from fuzz.cases import built_recipe
from support.command import tflopt, tflopt_process
from support.faults import saved
from support.samples import altered
from tflopt.formats import load
from tflopt.recipes import Sketch

FLOAT16, UINT8 = schema.TensorType.FLOAT16, schema.TensorType.UINT8


def tensor(index, **fields):
    return lambda model: vars(model.subgraphs[0].tensors[index]).update(fields)


def quantization(index, **fields):
    return lambda model: vars(model.subgraphs[0].tensors[index].quantization).update(fields)


def operands(index, inputs):
    return lambda model: setattr(model.subgraphs[0].operators[index], "inputs", inputs)


def first_weight(bits):
    def change(model):
        buffer = model.buffers[1]
        buffer.data = np.concatenate([np.uint32([bits]).view(np.uint8), buffer.data[4:]])

    return change


def stray_offset(model):
    model.buffers[1].offset = 9


# A recipe, a change to its file and a target.
ODD = {
    "an offset beside the data": ("Net_Rsqrt_000", stray_offset, "portable"),
    "parts of two ranks": ("Concat_Wide_000", tensor(9, shape=[1]), "gpu"),
    "an image of rank 8": (
        "Net_TConv_Unstrided_000",
        tensor(0, shape=[1, 6, 6, 2] * 2),
        "portable",
    ),
    "another batch": ("TConv_Slice_000", tensor(0, shape=[2, 3, 3, 2]), "micro"),
    "a slice of a scalar": ("Slice_Slice_000", tensor(0, shape=[]), "micro"),
    "a slice out of range": ("Slice_Slice_000", first_weight(2**32 - 3), "cpu"),
    "a gather from a scalar": ("Net_GatherNd_Identity_000", tensor(0, shape=[]), "gpu"),
    "more rows than results": ("Net_TimeDistributed_000", operands(0, [5]), "gpu"),
    "gates that differ": ("UnidirectionalSequenceLSTM_000", tensor(4, shape=[3, 4]), "micro"),
    "an empty batch": ("FullyConnected_007", tensor(0, shape=[0, 6]), "portable"),
    "too few crops": ("Dilated_Conv_000", operands(2, [7, 8, 2]), "gpu"),
    "swapped operands": ("Net_Horizontal_FullyConnected_Add_000", operands(1, [6, 5, 0]), "gpu"),
    "a stale rank of 8": ("Net_Pow_000", tensor(1, shape=[1] * 8), "portable"),
    "a misstated result": ("Fold_SparseToDense_000", tensor(6, type=UINT8), "cpu"),
    "a misstated decoding": ("Fold_Dequantize_000", tensor(3, type=FLOAT16), "cpu"),
    "a scale of 0": ("Cpu_HardSwish_Int8_000", quantization(1, scale=[0.0]), "cpu"),
    "a negative scale": ("Cpu_HardSwish_Int8_000", quantization(0, scale=[-1.0]), "cpu"),
    "a subnormal scale": ("Micro_Int8_Sqrt_000", quantization(0, scale=[1e-40]), "micro"),
    "a zero point out of range": ("Cpu_Int16_000", quantization(2, zeroPoint=[2**49]), "cpu"),
    "a weight near infinity": ("Cpu_Winograd_000", first_weight(0x7F500000), "cpu"),
}


@pytest.mark.parametrize(("recipe", "change", "target"), ODD.values(), ids=ODD)
def test_the_result_is_no_worse(recipe, change, target, source, out):
    content, own = built_recipe(recipe)
    source.write_bytes(altered(content, change))
    tflopt(source, out, "-O3", "--target", target, *(f"--pass={name}" for name in own.passes))


def test_inline_data_goes_before_an_offset(source):
    weights = load(source).main.ops[0].inputs[1].data.tobytes()
    source.write_bytes(altered(source.read_bytes(), stray_offset))
    assert load(source).main.ops[0].inputs[1].data.tobytes() == weights


def test_numpy_says_nothing_about_a_signalling_nan(source, out):
    m = Sketch()
    nan = np.uint32([0x7F800001, 0]).view(np.float32)
    saved(m.model(m.mul(m.mul(m.input((2,)), nan), m.random(2))), source)
    run = tflopt_process(source, out, "-q", "--no-verify")
    assert (run.returncode, run.stderr) == (0, "")
