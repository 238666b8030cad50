"""Random valid graphs. Each step reads earlier tensors, mostly the newest, and adds operators."""

import math
import random

import numpy as np

from tflopt.errors import Refusal
from tflopt.ir import Constant, DType, Kind, Quant, dims
from tflopt.recipes import Sketch

FLAVOURS = ("float", "float", "float", "half", "hybrid", "int8", "int8", "uint8", "int16")
_INTEGERS = {"int8": DType.INT8, "uint8": DType.UINT8, "int16": DType.INT16}
STEPS = {}
_MOST_ELEMENTS = 40_000


def step(weight):
    def register(function):
        STEPS.update({f"{function.__name__}{copy}": function for copy in range(weight)})
        return function

    return register


class Draft(Sketch):
    def __init__(self, flavour, seed):
        super().__init__(seed)
        self.flavour, self.rng, self.tensors, self.made = flavour, random.Random(seed), [], []
        # Equal sizes hide mistakes about axes from shape checks, and unequal ones reveal others.
        sizes = self.rng.choice([(4,), (2, 3, 4, 6), (1, 4, 8)] * 2 + [(3, 8, 16, 17)])
        shape = [self.rng.choice(sizes) for _ in range(self.rng.choice((1, 2, 3, 3, 3, 3)))]
        like = DType.FLOAT32, None
        if flavour in _INTEGERS:
            like = self.typed(0.03 / 256 if flavour == "int16" else 0.03, self.rng.randint(-20, 20))
        self.tensors.append(self.input([self.rng.choice((1, 1, 2, -1)), *shape], like))

    def grow(self, steps):
        """`steps` are pairs of a name in STEPS and a seed. One that does not fit is left out."""
        for name, step_seed in steps:
            self.rng, count = random.Random(step_seed), len(self.staged)
            made = list(self.made)
            try:
                results = STEPS[name](self)
            except (Refusal, ValueError):  # An earlier operator of the step left nothing.
                results = ()
            results = results if isinstance(results, tuple) else (results,)
            if results and all(map(_is_usable, results)):
                self.tensors += [tensor for tensor in results if tensor not in self.tensors]
            else:
                self.staged, self.made = self.staged[:count], made

    def typed(self, scale, signed_zero_point):
        zero_point = {"int8": signed_zero_point, "uint8": signed_zero_point + 128, "int16": 0}
        return _INTEGERS[self.flavour], Quant(scale, zero_point[self.flavour])

    def quantized(self, values, axis=None):
        """uint8 has one scale for all channels, and constants of int16 arithmetic are int16."""
        if self.flavour == "uint8" or (self.flavour == "int16" and axis is None):
            most = 127 if self.flavour == "uint8" else 32767
            dtype, quant = self.typed(np.abs(values).max() / most, 0)
            return Constant(quant.quantize(np.asarray(values), dtype), dtype, quant)
        return super().quantized(values, axis)

    def pick(self, test=lambda tensor: True):
        fitting = [tensor for tensor in self.tensors if test(tensor)]
        if not fitting:
            raise Refusal("no tensor fits")
        return fitting[-1] if self.rng.random() < 0.75 else self.rng.choice(fitting)

    def image(self):
        return self.pick(lambda t: t.rank == 4 and dims.is_static(t.shape[1:]))

    def axis(self, x):
        return self.rng.choice([a for a, size in enumerate(x.shape) if isinstance(size, int)])

    def like(self, x, gain=1.0):
        """A result type under which an error of one step stays about one step."""
        if not x.quant:
            return x
        scale = x.quant.scale * gain * self.rng.choice((1, 1, 1.3, 2))
        own = x.quant.zero_point - 128 * (x.dtype is DType.UINT8)
        return self.typed(scale, self.rng.choice((own, -128, 0, 11)))

    def activation(self):
        return self.rng.choice(("NONE",) * 5 + ("RELU", "RELU6", "RELU_N1_TO_1"))

    def storage(self):
        return {"storage": self.flavour if self.flavour in ("float", "half") else "int8"}

    def operand_for(self, x):
        """A constant that broadcasts with `x`, and is sometimes an earlier one."""
        kept = self.rng.choice(([], [x.rank - 1], [x.rank - 1], [self.axis(x)], range(x.rank)))
        shape = [s if a in kept and isinstance(s, int) else 1 for a, s in enumerate(x.shape)]
        while shape and shape[0] == 1 and self.rng.random() < 0.7:
            shape.pop(0)
        shape = [1, *shape] if len(shape) < 4 and self.rng.random() < 0.05 else shape
        earlier = [tensor for tensor in self.made if tensor.shape == tuple(shape)]
        if earlier and self.rng.random() < 0.3:
            return self.rng.choice(earlier)
        values = self.random(*shape)
        values = self.rng.choice((values, values, np.abs(values), np.ones_like(values)))
        store = self.half if self.flavour == "half" else self.quantized if x.quant else Constant.of
        self.made.append(self.constant(store(values)))
        return self.made[-1]


def window(d):
    stride = d.rng.choice((1, 1, 2))
    options = {"padding": d.rng.choice(("SAME", "VALID")), "activation": d.activation()}
    return options | {"stride_h": stride, "stride_w": d.rng.choice((stride, stride, 1))}


@step(4)
def convolution(d):
    x, size, options = d.image(), d.rng.choice((1, 1, 2, 3, 3, 7)), window(d) | d.storage()
    if options["stride_h"] == options["stride_w"] == 1 and d.rng.random() < 0.2:
        options |= {"dilation_h_factor": 2, "dilation_w_factor": 2}
    if d.rng.random() < 0.35:
        multiplier = d.rng.choice((1, 1, 2))
        return d.depthwise(x, size, depth_multiplier=multiplier, like=d.like(x), **options)
    twins = [op for op in d.staged if op.kind is Kind.CONV_2D and op.input.shape == x.shape]
    if twins and not x.quant and d.rng.random() < 0.3:
        return d.clone(twins[0], x, *twins[0].inputs[1:])
    return d.conv(x, d.rng.choice((x.shape[3], 2, 4)), size, like=d.like(x), **options)


@step(1)
def deconvolution(d):
    x, padding = d.image(), d.rng.choice(("SAME", "VALID"))
    size, stride = d.rng.choice(((2, 2), (3, 2), (3, 1), (4, 2)))
    return d.transpose_conv(x, 4, size, stride, padding=padding, like=d.like(x), **d.storage())


@step(2)
def dense(d):
    x = d.pick(lambda t: isinstance(t.shape[-1], int))
    options = {"keep_num_dims": d.rng.random() < 0.5, "activation": d.activation()}
    return d.dense(x, d.rng.choice((x.shape[-1], 1, 6)), like=d.like(x), **options, **d.storage())


@step(1)
def matmul(d):
    x = d.pick(lambda t: t.rank > 1 and not t.quant and dims.is_static(t.shape[-2:]))
    if d.rng.random() < 0.5:
        return d.op(Kind.BATCH_MATMUL, x, d.random(x.shape[-1], d.rng.choice((x.shape[-1], 3))))
    swapped = d.transpose(x, (*range(x.rank - 2), x.rank - 1, x.rank - 2))
    return d.op(Kind.BATCH_MATMUL, d.op(Kind.TANH, x), swapped)


@step(1)
def pool(d):
    x, size = d.image(), d.rng.choice((1, 2, 3))
    kind = d.rng.choice((Kind.MAX_POOL_2D, Kind.AVERAGE_POOL_2D))
    return d.op(kind, x, filter_height=size, filter_width=size, like=x, **window(d))


def _arithmetic(d, kind, x, y):
    if kind in (Kind.MAXIMUM, Kind.MINIMUM):
        return d.op(kind, x, y)
    gain = 1
    if x.quant:
        largest = y.quant.scale * (32768 if y.dtype is DType.INT16 else 128)
        gain = largest if kind is Kind.MUL else max(y.quant.scale / x.quant.scale, 1)
    return d.op(kind, x, y, like=d.like(x, gain), activation=d.activation())


@step(6)
def with_a_constant(d):
    x = d.pick()
    constant = d.operand_for(x)
    if not x.quant and d.rng.random() < 0.1:
        return d.op(Kind.DIV, x, constant)
    kind = d.rng.choice((Kind.ADD, Kind.ADD, Kind.MUL, Kind.MUL, Kind.SUB, Kind.MAXIMUM))
    return _arithmetic(d, kind, *d.rng.choice(((x, constant), (x, constant), (constant, x))))


@step(3)
def with_a_tensor(d):
    x = d.pick()

    def broadcasts(other):
        return all(
            a == b or 1 in (a, b) for a, b in zip(x.shape[::-1], other.shape[::-1], strict=False)
        )

    y = d.rng.choice([tensor for tensor in d.tensors if broadcasts(tensor)])
    return _arithmetic(d, d.rng.choice((Kind.ADD, Kind.SUB, Kind.MUL, Kind.MINIMUM)), x, y)


@step(4)
def unary(d):
    x = d.pick()
    kinds = [Kind.RELU, Kind.RELU, Kind.RELU6, Kind.ABS, Kind.LOGISTIC, Kind.HARD_SWISH]
    kinds += [Kind.QUANTIZE] if x.quant else [Kind.NEG, Kind.TANH, Kind.GELU, Kind.RELU_N1_TO_1]
    kind = d.rng.choice([*kinds, Kind.LEAKY_RELU, Kind.SOFTMAX, Kind.PRELU])
    if kind in (Kind.LOGISTIC, Kind.SOFTMAX):
        if x.quant:  # Their fixed, fine scale would magnify an earlier step.
            raise Refusal("ill-conditioned")
        return d.op(kind, x)
    slope = [d.operand_for(x)] if kind is Kind.PRELU else []
    if slope and x.dtype is DType.INT16:  # The kernel reads any slope as int8.
        slope = [Sketch.quantized(d, slope[0].constant.real)]
    options = {"alpha": 0.25} if kind is Kind.LEAKY_RELU else {}
    return d.op(kind, x, *slope, like=d.like(x), **options)


@step(1)
def through_float(d):
    x = d.pick(lambda t: t.quant)
    real = d.op(Kind.DEQUANTIZE, x)
    kind = d.rng.choice((None, Kind.RELU, Kind.ABS, Kind.NEG))
    return d.op(Kind.QUANTIZE, d.op(kind, real) if kind else real, like=d.like(x))


@step(5)
def transpose(d):
    x = d.pick()
    earlier = [op.inputs[1].constant.stored for op in d.staged if op.kind is Kind.TRANSPOSE]
    undoing = [np.argsort(perm).tolist() for perm in earlier if len(perm) == x.rank]
    if undoing and d.rng.random() < 0.7:
        return d.op(Kind.TRANSPOSE, x, undoing[-1])
    return d.op(Kind.TRANSPOSE, x, d.rng.sample(range(x.rank), x.rank))


@step(4)
def reshape(d):
    x = d.pick()
    axis, shape, count = d.rng.randrange(x.rank), list(x.shape), dims.element_count(x.shape)
    way = d.rng.choice(("expand", "squeeze", "merge", "split", "back", "back"))
    if way == "expand":
        return d.op(Kind.EXPAND_DIMS, x, axis)
    if way == "squeeze" and 1 in shape:
        return d.op(Kind.SQUEEZE, x, squeeze_dims=(shape.index(1),))
    if way == "merge":
        shape[axis : axis + 2] = [dims.element_count(shape[axis : axis + 2])]
    elif way == "split" and shape[axis] % 2 == 0:
        shape[axis : axis + 1] = d.rng.sample([2, shape[axis] // 2], 2)
    else:
        model = d.rng.choice([t for t in d.tensors if dims.element_count(t.shape) == count])
        if d.rng.random() < 0.3:
            return d.op(Kind.RESHAPE, x, d.op(Kind.SHAPE, model))
        shape = model.shape
    return d.copy(x, shape)


@step(3)
def sliced(d):
    x = d.pick()
    axis = d.axis(x)
    size = x.shape[axis]
    start, stride = d.rng.randrange(size), d.rng.choice((1, 1, 2, -1))
    if d.rng.random() < 0.5:
        return d.slice_axis(x, axis, range(start, d.rng.randint(start + 1, size))[::stride])
    others = (1 << x.rank) - 1 - (1 << axis)
    begin, end, strides = [0] * x.rank, [0] * x.rank, [1] * x.rank
    begin[axis], end[axis] = d.rng.choice(
        ((start, start + 1), (0, -1), (start - size, size), (0, 99))
    )
    shrink = (1 << axis) * (end[axis] == start + 1 and begin[axis] == start)
    masks = {"begin_mask": others, "end_mask": others, "shrink_axis_mask": shrink}
    return d.op(Kind.STRIDED_SLICE, x, begin, end, strides, **masks)


@step(2)
def pad(d):
    x = d.pick()
    amounts = np.zeros((x.rank, 2), np.int32)
    for axis in (1, 2) if x.rank == 4 and d.rng.random() < 0.7 else (d.axis(x),):
        amounts[axis] = d.rng.choice(((1, 1), (1, 1), (0, 1), (0, 0), (2, 0)))
    fits = all(
        not row.any() or row.max() < size for row, size in zip(amounts, x.shape, strict=True)
    )
    if fits and d.rng.random() < 0.25:
        return d.op(Kind.MIRROR_PAD, x, amounts, mode=d.rng.choice(("REFLECT", "SYMMETRIC")))
    if not x.quant and d.rng.random() < 0.2:
        return d.op(Kind.PADV2, x, amounts, d.rng.choice((0.0, -3.0)))
    return d.op(Kind.PAD, x, amounts)


@step(3)
def join(d):
    x = d.pick()
    alike = [t for t in d.tensors if (t.shape, t.quant) == (x.shape, x.quant)]
    parts = [x, *d.rng.choices(alike, k=d.rng.choice((0, 1, 1, 2, 6)))]
    d.rng.shuffle(parts)
    axis = d.rng.randrange(-x.rank, x.rank)
    if d.rng.random() < 0.25:
        return d.op(Kind.PACK, *parts, axis=axis, values_count=len(parts))
    return d.op(Kind.CONCATENATION, *parts, axis=axis)


@step(2)
def split(d):
    x = d.pick()
    axis = d.axis(x)
    size, way = x.shape[axis], d.rng.random()
    if way < 0.25 and size <= 4:
        return d.multi_op(Kind.UNPACK, x, axis=axis, num=size)
    if way < 0.5 and size > 1:
        return d.multi_op(Kind.SPLIT_V, x, [size // 2, -1], axis, num_splits=2)
    return d.multi_op(Kind.SPLIT, axis, x, num_splits=math.gcd(size, 2))


@step(2)
def reduction(d):
    x = d.pick()
    axes = d.rng.sample(range(-x.rank, 0), d.rng.randint(1, min(x.rank, 2)))
    kind = d.rng.choice((Kind.MEAN, Kind.MEAN, Kind.REDUCE_MAX) + (Kind.SUM,) * (not x.quant))
    like = d.like(x) if kind is Kind.MEAN else x
    return d.reduce(kind, x, axes, keep_dims=d.rng.random() < 0.6, like=like)


@step(2)
def rearrange(d):
    x = d.pick()
    axis, way = d.axis(x), d.rng.choice(("gather", "gather", "tile", "broadcast", "reverse"))
    if way == "gather":
        size = x.shape[axis]
        orders = (d.rng.sample(range(size), size), list(range(0, size, 2)), size - 1, [0, 0])
        return d.op(Kind.GATHER, x, d.rng.choice(orders), axis=axis)
    if way == "tile":
        return d.op(Kind.TILE, x, [2 if a == axis else 1 for a in range(x.rank)])
    if way == "broadcast":
        return d.op(Kind.BROADCAST_TO, x, [4 if size == 1 else size for size in x.static_shape])
    return d.op(Kind.REVERSE_V2, x, [axis])


@step(1)
def resize(d):
    x = d.image()
    if x.shape[3] % 4 == 0 and d.rng.random() < 0.3:
        return d.op(Kind.DEPTH_TO_SPACE, x, block_size=2)
    kind = d.rng.choice((Kind.RESIZE_BILINEAR, Kind.RESIZE_NEAREST_NEIGHBOR))
    if x.dtype is DType.INT16 and kind is Kind.RESIZE_BILINEAR:
        # The kernel's positions have 10 bits, so it is right to a step only where they are exact.
        return d.op(kind, x, [2 * x.shape[1], 2 * x.shape[2]], like=x)
    option = d.rng.choice(("align_corners", "half_pixel_centers"))
    size = [d.rng.choice((2, 2, 3)) * x.shape[1], 2 * x.shape[2]]
    return d.op(kind, x, size, like=x, **{option: d.rng.random() < 0.5})


def _inner_steps(d, m, x):
    """A few steps in a called graph, whose result is like its argument."""
    inner = Draft(d.flavour, d.rng.getrandbits(32))
    inner.staged, inner.tensors = m.staged, [x]
    inner.grow([(d.rng.choice(_FLAT_STEPS), d.rng.getrandbits(32)) for _ in range(4)])
    m.staged = inner.staged
    return [t for t in inner.tensors if (t.shape, t.quant) == (x.shape, x.quant)][-1]


_FLAT_STEPS = list(STEPS)


@step(1)
def loop(d):
    """Its state has a part that changes, one that does not, and a sequence that steps read."""
    x = d.pick(lambda t: t.is_static and t.rank < 5)
    count, reads_rows = d.rng.randint(0, 4), d.rng.random() < 0.5 and not x.quant

    def body(m, i, state, fixed):
        term = _inner_steps(d, m, fixed)
        if reads_rows and count <= x.shape[0]:
            term = m.op(Kind.GATHER, term, i)
        return [m.op(Kind.MAXIMUM, _inner_steps(d, m, state), term), fixed]

    return d.loop(count, body, x, x)[: d.rng.choice((1, 1, 2))]


@step(1)
def branch(d):
    x = d.pick(lambda t: t.is_static and not t.quant)
    condition = d.rng.random() < 0.5
    if d.rng.random() < 0.5:
        condition = d.op(
            Kind.LESS, d.reduce(Kind.REDUCE_MAX, d.inputs[0], range(d.inputs[0].rank)), 2.0
        )
    callees = {
        f"{name}_subgraph_index": d.callee(name, lambda m, x: m.copy(_inner_steps(d, m, x)), x)
        for name in ("then", "else")
    }
    return d.op(Kind.IF, condition, x, like=x, shape=x.shape, **callees)


def _is_usable(tensor):
    sizes = [size for size in tensor.shape if isinstance(size, int)]
    return sizes and min(sizes) > 0 and tensor.rank <= 5 and tensor.elements <= _MOST_ELEMENTS


def random_model(flavour, seed, steps):
    d = Draft(flavour, seed)
    d.grow(steps)
    read = {tensor for op in d.staged for tensor in op.inputs}
    outputs = [t for t in d.tensors[1:] if t not in read or d.rng.random() < 0.06]
    return d.model(outputs or [d.copy(d.tensors[0])])
