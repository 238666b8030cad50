"""Writes a small model with the kinds of waste that converters leave.

Usage: python make_model.py OUT.tflite
"""

import sys

from tflopt import api
from tflopt.ir import Kind, Tensor
from tflopt.recipes import Sketch

TO_NHWC, TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


def block(m: Sketch, x: Tensor, channels: int) -> Tensor:
    """A convolution between transposes, an unfolded batch norm and a RELU, channels first."""
    padded = m.pad(m.transpose(x, TO_NHWC), [(0, 0), (1, 1), (1, 1), (0, 0)])
    y = m.transpose(m.conv(padded, channels), TO_NCHW)
    scale, shift = m.random(2, channels, 1, 1)
    return m.op(Kind.RELU, m.add(m.mul(y, scale), shift))


def hard_swish(m: Sketch, x: Tensor) -> Tensor:
    return m.mul(m.mul(x, m.op(Kind.RELU6, m.add(x, 3))), 1 / 6)


if __name__ == "__main__":
    m = Sketch()
    features = block(m, block(m, m.input((1, 3, 64, 64)), 16), 16)
    pooled = m.reduce(Kind.MEAN, features, (2, 3), keep_dims=False)
    api.save(m.model(m.dense(hard_swish(m, m.dense(pooled, 32)), 10)), sys.argv[1])
