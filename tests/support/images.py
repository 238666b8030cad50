"""Random networks of the layers that run in stripes."""

import random

import numpy as np

from tflopt.ir import Constant, DType, Kind, Quant
from tflopt.recipes import Sketch


class Network(Sketch):
    """A narrow input widens and narrows again, so that there is a peak to cut."""

    def __init__(self, seed, dtype):
        super().__init__(seed)
        self.dice, self.dtype = random.Random(seed), dtype

    def like(self):
        if self.dtype is DType.FLOAT32:
            return self.dtype, None
        if self.dtype is DType.INT16:
            return self.dtype, Quant(self.dice.uniform(1, 2) / 8192, 0)
        return self.dtype, Quant(self.dice.uniform(1, 2) / 32, self.dice.randint(-20, 20))

    def window(self):
        padding, stride = self.dice.choice(("SAME", "VALID")), self.dice.choice((1, 1, 2))
        return {"padding": padding, "stride_h": stride, "stride_w": self.dice.choice((1, stride))}

    def pointwise(self, x, channels):
        return self.conv(x, channels, 1, like=self.like())

    def convolve(self, x):
        size, activation = self.dice.randint(1, 3), self.dice.choice(("NONE", "RELU6"))
        return self.conv(x, 12, size, activation=activation, like=self.like(), **self.window())

    def filter(self, x):
        return self.depthwise(x, self.dice.choice((2, 3, 5)), like=self.like(), **self.window())

    def dilate(self, x):
        return self.depthwise(x, padding="SAME", dilation_h_factor=2, like=self.like())

    def pool(self, x):
        kind, size = (
            self.dice.choice((Kind.MAX_POOL_2D, Kind.AVERAGE_POOL_2D)),
            self.dice.randint(2, 3),
        )
        return self.op(kind, x, filter_height=size, filter_width=size, like=x, **self.window())

    def spread(self, x):
        size, padding = self.dice.randint(2, 4), self.dice.choice(("SAME", "VALID"))
        if not x.is_static or x.shape[1] > 64:
            return x
        return self.transpose_conv(
            x, 8, size, self.dice.randint(1, 2), padding=padding, like=self.like()
        )

    def border(self, x):
        amounts = [(self.dice.randint(0, 3), self.dice.randint(0, 3)) for _ in range(2)]
        return self.pad(x, [(0, 0), *amounts, (0, self.dice.randint(0, 1))])

    def crop(self, x):
        return self.slice(x, [None, range(2, x.shape[1] - 1), range(1, x.shape[2]), None])

    def residual(self, x):
        inner = self.depthwise(self.pointwise(x, 24), padding="SAME", like=self.like())
        return self.add(x, self.pointwise(inner, x.shape[3]), like=self.like())

    def stack(self, x):
        return self.concat([x, self.depthwise(x, padding="SAME", like=x)], 3)

    def scale(self, x):
        factors = self.random(x.shape[3])
        if not x.quant:
            return self.mul(x, factors)
        quant = Quant(1 / np.iinfo(x.dtype.numpy).max, 0)
        return self.mul(x, Constant(quant.quantize(factors, x.dtype), x.dtype, quant), like=x)

    def gate(self, x):
        return self.mul(x, self.reduce(Kind.MEAN, x, (1, 2), like=x), like=x)

    def leak(self, x):
        return self.op(Kind.LEAKY_RELU, x, alpha=0.3, like=self.like())


_STEPS = "convolve filter dilate pool spread border crop residual stack scale gate leak"


def random_network(seed, dtype):
    m = Network(seed, dtype)
    dice = m.dice
    batch, height, width = dice.choice((1, 1, 2, -1)), dice.randint(30, 61), dice.randint(20, 33)
    if dice.random() < 0.3:
        x = m.transpose(m.input((batch, 2, height, width), m.like()), (0, 2, 3, 1))
    else:
        x = m.input((batch, height, width, 2), m.like())
    x, outputs = m.pointwise(x, 12), []
    for _ in range(dice.randint(2, 6)):
        if min(x.shape[1:3]) > 6:
            x = getattr(m, dice.choice(_STEPS.split()))(x)
        if dice.random() < 0.15:
            outputs.append(m.pointwise(x, 1))
    return m.model([m.pointwise(x, 2), *outputs])
