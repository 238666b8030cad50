"""Writes graphs of any size, in the shapes that can make an optimizer's work grow too fast.

Usage: python benchmarks/large_graphs.py FOLDER OPERATORS ...
"""

import sys
from functools import reduce
from pathlib import Path

from tflopt import api
from tflopt.ir import Kind
from tflopt.recipes import Sketch

TO_NCHW, TO_NHWC = (0, 3, 1, 2), (0, 2, 3, 1)


def chain(m, x, operators):
    """Seven of every eight operators can be removed."""
    for _ in range(operators // 8):
        x = m.transpose(m.conv(x, 4, size=1), TO_NCHW)
        x = m.op(Kind.RELU, m.add(m.mul(x, m.random(4, 1, 1)), m.random(4, 1, 1)))
        x = m.copy(m.copy(m.transpose(x, TO_NHWC), (1, 64, 4)), (1, 8, 8, 4))
    return x


def layout_region(m, x, operators):
    """One region that can change its layout. A transposed output makes the choice a real one."""
    x = m.transpose(x, TO_NCHW)
    for _ in range(operators // 4):
        x = m.add(m.op(Kind.TANH, x), m.op(Kind.SIN, m.op(Kind.ABS, x)))
    return [m.transpose(x, TO_NHWC), m.op(Kind.COS, x)]


def fan_out(m, x, operators):
    """Each branch transposes the same tensor, and has a scale to fold."""
    branches = [
        m.mul(m.conv(m.transpose(x, (0, 2, 1, 3)), 4, size=1), m.random(4))
        for _ in range(operators // 4)
    ]
    return reduce(m.add, branches)


def wide_join(m, x, operators):
    """One operator reads every branch."""
    branches = [
        m.transpose(m.op(Kind.RELU, m.conv(x, 4, size=1)), TO_NCHW) for _ in range(operators // 3)
    ]
    return m.transpose(m.op(Kind.CONCATENATION, *branches, axis=1), TO_NHWC)


def unrolled(m, x, operators):
    """A recurrence between one UNPACK and one CONCATENATION, whose reshapes have to stay."""
    steps = operators // 4
    state, results = m.reshape(x, (64, 4)), []
    for part in m.multi_op(Kind.UNPACK, m.input((steps, 64, 4)), num=steps, axis=0):
        state = m.op(Kind.TANH, m.dense(m.add(part, state), 4))
        results.append(m.reshape(state, (1, 16, 16)))
    return m.op(Kind.CONCATENATION, *results, axis=1)


def many_outputs(m, x, operators):
    return [m.op(Kind.RELU, m.conv(x, 4, size=1)) for _ in range(operators // 2)]


def shared_constants(m, x, operators):
    """All layers read the same weights, bias and scale."""
    weights, bias, scale = (m.constant(m.random(*shape)) for shape in ((4, 1, 1, 4), (4,), (4,)))
    for _ in range(operators // 4):
        x = m.op(Kind.TANH, m.add(m.mul(m.op(Kind.CONV_2D, x, weights, bias), scale), bias))
    return x


def subgraphs(m, x, operators):
    """Loops of about twenty operators, each with two graphs of its own."""
    for _ in range(operators // 20):
        (x,) = m.loop(100, lambda inner, step, state: [chain(inner, state, 16)], x)
    return x


SHAPES = (
    chain, layout_region, fan_out, wide_join, unrolled, many_outputs, shared_constants, subgraphs,
)  # fmt: skip

if __name__ == "__main__":
    folder, *sizes = sys.argv[1:]
    for shape in SHAPES:
        for size in sizes:
            sketch = Sketch()
            model = sketch.model(shape(sketch, sketch.input((1, 8, 8, 4)), int(size)))
            api.save(model, Path(folder, f"{shape.__name__}_{size}.tflite"))
