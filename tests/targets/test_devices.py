"""The tables of the GPU and of Micro, and the lowerings that they call for, on the real things."""

from math import prod

import numpy as np
import pytest

from support import assert_same_results, rewritten, run_model
from support.judges import needs_gpu, needs_micro
from support.oracle import seeded_inputs
from support.probes import FORMS, OPERATORS, QUANTIZED_FORMS, TYPES, Probe, probe
from support.rewriting import as_bytes
from tflopt.errors import Refusal
from tflopt.formats import loads
from tflopt.ir import Kind
from tflopt.runtime.child import RunError
from tflopt.targets import TARGETS, Limits

K = Kind
ONLY_POSITIVE = (K.SQRT, K.RSQRT, K.LOG, K.POW, K.DIV, K.FLOOR_DIV, K.FLOOR_MOD)
GPU, MICRO = pytest.param("gpu", marks=needs_gpu), pytest.param("micro", marks=needs_micro)

# What legalizing cannot help with. Ranks above 4 are left out: here the interface has them.
STAYS_REFUSED = {
    "gpu": {
        "float32": {"computed_slice", "int64_arg_max", "pack_rank4", "pack_last_rank4"},
        "int8": {K.BITWISE_XOR, K.CAST, K.FLOOR_DIV, K.NEG, K.RIGHT_SHIFT},
    },
    "micro": {
        "float32": {K.ATAN2, K.POW, K.REDUCE_PROD, "int64_arg_max"},
        "int8": {K.BITWISE_XOR, K.FLOOR_DIV, K.FLOOR_MOD, K.NEG, K.REDUCE_PROD, K.RIGHT_SHIFT},
    },
}


def runnable(probes, type_name, judges):
    """The name, bytes, inputs and results of each probe that LiteRT runs in this type."""
    for name, build in probes.items():
        try:
            content = as_bytes(probe(build, type_name))
            inputs = judges.call(seeded_inputs, content, 1)
            if name in ONLY_POSITIVE:
                inputs = [positive(x) for x in inputs]
            yield name, content, inputs, judges.call(run_model, content, inputs)
        except (Refusal, RunError):
            continue


def positive(x):
    if x.dtype.kind == "f":
        return np.abs(x) + 1
    return (np.abs(x // 4) + (160 if x.dtype == np.uint8 else 32)).astype(x.dtype)


def agrees(ruling, expected, name):
    """Integer kernels round differently, and a hybrid layer on the CPU quantizes its input."""
    share = 1e-2 if name.startswith("hybrid") else 1e-4
    for want, got in zip(expected, ruling.outputs, strict=True) if ruling.runs else ():
        steps = {"int8": 2, "uint8": 2, "int16": 256}.get(want.dtype.name, 0)
        margin = share * np.abs(want).max() if want.dtype.kind == "f" else steps
        if np.abs(got.astype(float).ravel() - want.astype(float).ravel()).max() > margin:
            return False
    return ruling.runs


def is_taken(device, content):
    return not TARGETS[device](loads(content), Limits()).refusals()


def probes_for(type_name):
    forms = {name: build for name, build in FORMS.items() if name[-5:] not in ("rank5", "rank6")}
    # Only a base that cannot be negative is safe on the GPU.
    forms[K.POW] = lambda m: m.one(K.POW, m.one(K.ABS, m.x()), m.x())
    return OPERATORS | {"float32": forms, "int8": QUANTIZED_FORMS}.get(type_name, {})


@pytest.mark.parametrize(
    ("device", "type_name"),
    [
        *(pytest.param("gpu", name, marks=needs_gpu) for name in ("float32", "int8", "int32")),
        *(pytest.param("micro", name, marks=needs_micro) for name in TYPES),
    ],
)
def test_the_table_takes_exactly_what_the_device_gets_right(device, type_name, judges):
    probes = probes_for(type_name) | (FORMS if (device, type_name) == ("micro", "float32") else {})
    cases = list(runnable(probes, type_name, judges))
    disputed = [
        name
        for name, content, inputs, expected in cases
        if is_taken(device, content)
        != agrees(getattr(judges, device)(content, inputs), expected, name)
    ]
    assert len(cases) > 20
    assert disputed == []


@pytest.mark.parametrize("type_name", ["float32", "int8"])
@pytest.mark.parametrize("device", [GPU, MICRO])
def test_what_is_legalized_runs_and_computes_the_same(device, type_name, judges):
    left, wrong = set(), []
    for name, content, inputs, expected in runnable(probes_for(type_name), type_name, judges):
        if is_taken(device, content):
            continue
        result = rewritten(content, level=2, target=device)
        if not is_taken(device, result):
            left.add(name)
            continue
        tolerance = 1e-2 if name.startswith("hybrid") else 1e-5
        assert_same_results(content, result, tolerance, steps=type_name == "int8", inputs=inputs)
        if not agrees(getattr(judges, device)(result, inputs), expected, name):
            wrong.append(name)
    assert (wrong, left) == ([], STAYS_REFUSED[device][type_name])


@needs_gpu
@pytest.mark.parametrize("name", ["add", "concat", "mean", "slice", "softmax", "transpose"])
def test_an_inner_rank_of_5_leaves_no_trace_on_the_gpu(name, judges):
    class Flat(Probe):
        def x(self, *shape):
            return self.reshape(super().x(prod(shape)), shape)

    m = Flat("float32")
    y = FORMS[f"{name}_rank5"](m)
    content = as_bytes(m.model(m.reshape(y, (y.elements,))))
    inputs, result = seeded_inputs(content), rewritten(content, level=2, target="gpu")
    assert not judges.gpu(content).runs
    assert agrees(judges.gpu(result, inputs), run_model(content, inputs), name)
