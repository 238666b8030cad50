"""Small changes to a recipe's model, so that its pattern nearly or still matches."""

import random

import numpy as np

from tflopt.formats import loads
from tflopt.ir import ABSENT, Constant, DType, Kind, Quant, Tensor
from tflopt.ops import spec_of
from tflopt.recipes import Sketch

_SIBLINGS = (
    (Kind.ADD, Kind.SUB, Kind.MUL),
    (Kind.MAXIMUM, Kind.MINIMUM),
    (Kind.MEAN, Kind.SUM, Kind.REDUCE_MAX),
    (Kind.RELU, Kind.RELU6, Kind.ABS, Kind.NEG),
    (Kind.TANH, Kind.LOGISTIC),
    (Kind.MAX_POOL_2D, Kind.AVERAGE_POOL_2D),
    (Kind.GREATER, Kind.LESS, Kind.GREATER_EQUAL),
)


def _rebuild(graph, op, **changes):
    graph.remove(op)
    for name, value in changes.items():
        setattr(op, name, value)
    graph.add(op)


def _swap_operand(graph, op, old, new):
    _rebuild(graph, op, inputs=tuple(new if tensor is old else tensor for tensor in op.inputs))


def _swap_one(graph, op, old, new, rng):
    inputs = list(op.inputs)
    inputs[rng.choice([i for i, tensor in enumerate(inputs) if tensor is old])] = new
    _rebuild(graph, op, inputs=tuple(inputs))


def _is_activation(tensor):
    is_computed = tensor.is_input or (tensor.producer and not tensor.is_constant)
    return is_computed and tensor.dtype is DType.FLOAT32 and tensor.ranked


def _expose(graph, tensor):
    graph.set_interface(graph.inputs, dict.fromkeys((*graph.outputs, tensor)))


def inner_output(graph, op, rng):
    if op.outputs and not op.output.is_constant:
        _expose(graph, op.output)


def second_reader(graph, op, rng):
    tensor = rng.choice([*op.operands, *op.outputs])
    is_per_axis = tensor.quant and tensor.quant.per_axis
    is_special = tensor.is_variable or is_per_axis or tensor.stored.get("sparsity")
    if tensor.is_static and tensor.dtype.numpy and not is_special:
        m = Sketch()
        _expose(graph, graph.add(m.op(Kind.RESHAPE, tensor, [-1]).producer).output)


def swapped_operands(graph, op, rng):
    if len(op.inputs) == 2 and spec_of(op).data is None and op.kind is not Kind.DIV:
        _rebuild(graph, op, inputs=op.inputs[::-1])


def fused_activation(graph, op, rng):
    if spec_of(op).fuses_activation and (op.output.dtype.is_float or op.output.quant):
        op.options = {**op.options, "activation": rng.choice(("RELU", "RELU6", "RELU_N1_TO_1"))}


def other_operator(graph, op, rng):
    for group in _SIBLINGS:
        if op.kind in group and not op.input.quant:
            op.kind, op.stored, op.version = rng.choice(group), None, 1
            defaults = spec_of(op).options
            op.options = {
                k: v for k, v in op.options.items() if k != "pot_scale_int16" or k in defaults
            }


def other_option(graph, op, rng):
    choices = {
        "padding": ("SAME", "VALID"),
        "axis": (0, 1, -1),
        "begin_mask": (0, 1, 6, 15),
        "end_mask": (0, 1, 6, 15),
        "beta": (0.5, 2.0),
        "alpha": (-0.5, 1.5),
        **dict.fromkeys(("stride_h", "stride_w", "dilation_h_factor"), (1, 2)),
        **dict.fromkeys(("keep_dims", "keep_num_dims", "adj_x", "adj_y"), (False, True)),
        **dict.fromkeys(("align_corners", "half_pixel_centers", "approximate"), (False, True)),
    }
    if names := [name for name in op.options if name in choices]:
        name = rng.choice(names)
        op.options = {**op.options, name: rng.choice(choices[name])}


def other_constant(graph, op, rng):
    literals = [
        t for t in op.operands if t.is_literal and t.constant and t.elements and not t.quant
    ]
    if not literals or (op.kind is Kind.TRANSPOSE and op.input.is_constant):
        return
    old = rng.choice(literals)
    values = old.constant.stored.copy()
    first, second = (rng.randrange(values.size) for _ in range(2))
    if old.dtype.is_float:
        place = rng.choice((first, slice(None)))
        is_epsilon = np.abs(values).max() < 1e-6
        values.flat[place] = values.flat[place] * rng.choice(
            (-1, 0.5, 1.1, 1e6 if is_epsilon else 2)
        )
    elif op.kind is Kind.TRANSPOSE or rng.random() < 0.5:
        values.flat[first], values.flat[second] = values.flat[second], values.flat[first]
    elif old.dtype.is_integer and not op.options.get("shrink_axis_mask"):
        values.flat[first] = max(int(values.flat[first]) + rng.choice((-1, 1)), 0)
    _swap_operand(graph, op, old, Tensor.holding(Constant(values, old.dtype)))


def other_constant_shape(graph, op, rng):
    for old in op.inputs:
        if spec_of(op).elementwise and old.is_literal and old.constant and not old.quant:
            shape = rng.choice(((1, *old.shape), (*old.shape, 1), (old.elements,)))[-4:]
            if np.prod(shape) == old.elements:
                _swap_operand(graph, op, old, Tensor.holding(old.constant.reshape(shape)))


def other_bias(graph, op, rng):
    """Kernels count a bias's elements, and most can do without it."""
    weights = spec_of(op).weights
    if weights and (old := op.optional(weights.bias)) and old.is_literal and not old.quant:
        shape = (*[1] * rng.randint(1, 3), old.elements)
        new = rng.choice((ABSENT, Tensor.holding(old.constant.reshape(shape))))
        _swap_operand(graph, op, old, new)


def other_operand(graph, op, rng):
    """As in x * sigmoid(y), which is no SiLU."""
    if computed := [tensor for tensor in op.operands if _is_activation(tensor)]:
        old = rng.choice(computed)
        earlier = [t for other in graph.ops[: graph.ops.index(op)] for t in other.outputs]
        alike = [t for t in (*graph.inputs, *earlier) if _is_activation(t) and t.shape == old.shape]
        _swap_one(graph, op, old, rng.choice(alike), rng)


def operator_between(graph, op, rng):
    if computed := [tensor for tensor in op.operands if _is_activation(tensor)]:
        old, m = rng.choice(computed), Sketch()
        m.position = op.position
        new = m.op(rng.choice((Kind.NEG, Kind.RELU, Kind.TANH, Kind.ABS)), old)
        _swap_one(graph, op, old, graph.add(new.producer).output, rng)


def computed_operand(graph, op, rng):
    """The same values, but known only at run time."""
    literals = [t for t in op.operands if t.is_literal and t.dtype is DType.FLOAT32 and t.constant]
    if literals and (sources := list(filter(_is_activation, graph.inputs))):
        old, m = rng.choice(literals), Sketch()
        largest = m.reduce(Kind.REDUCE_MAX, sources[0], range(sources[0].rank), keep_dims=False)
        new = m.op(Kind.ADD, m.op(Kind.RELU, m.op(Kind.MINIMUM, largest, -1.0)), old)
        for added in m.staged:
            graph.add(added)
        _swap_operand(graph, op, old, new)


def other_axis_spelling(graph, op, rng):
    if op.kind in (Kind.CONCATENATION, Kind.GATHER, Kind.UNPACK) and op.options["axis"] >= 0:
        op.options = {**op.options, "axis": op.options["axis"] - op.input.rank}
    elif spec_of(op).reduces and (old := op.inputs[1]).is_literal:
        axes = [a % op.input.rank - rng.choice((0, op.input.rank)) for a in old.constant.real.flat]
        axes = rng.sample(axes, len(axes)) + axes[: rng.randrange(2)]
        _swap_operand(graph, op, old, Tensor.holding(Constant.of(np.array(axes, np.int32))))


def half_weights(graph, op, rng):
    for old in op.operands:
        if old.is_literal and old.dtype is DType.FLOAT32 and old.constant:
            m = Sketch()
            new = m.constant(m.half(old.constant.stored.clip(-6e4, 6e4)))
            graph.add(new.producer)
            _swap_operand(graph, op, old, new)


def other_zero_point(graph, op, rng):
    requantizes = spec_of(op).fuses_activation and "POOL" not in op.kind
    if requantizes and op.output.quant and op.output.dtype is DType.INT8:
        tensor = op.output
        if not any(spec_of(reader).copies for reader in tensor.readers):
            tensor.quant = Quant(tensor.quant.scale, rng.choice((-128, 0, 40)))
            tensor.stored = {k: v for k, v in tensor.stored.items() if k != "quantization"}


def dynamic_batch(graph, op, rng):
    for tensor in graph.inputs:
        if tensor.rank > 1 and tensor.shape[0] == 1:
            _open_axis(tensor, 0)


def dynamic_axis(graph, op, rng):
    """Not before a call, since a graph that does not run hides a size that it cannot take."""
    tensors = [tensor for tensor in graph.inputs if tensor.rank > 1]
    if tensors and not any(any(other.subgraphs) for other in graph.ops):
        tensor = rng.choice(tensors)
        has_fixed_channels = any(spec_of(other).weights for other in graph.ops)
        _open_axis(tensor, rng.randrange(tensor.rank - has_fixed_channels))


def _open_axis(tensor, axis):
    signature = np.array(tensor.stored.get("shape_signature", tensor.stored["shape"]), np.int32)
    signature[axis] = -1
    tensor.stored = {**tensor.stored, "shape_signature": signature}


MUTATIONS = {
    function.__name__: function
    for function in (
        inner_output, second_reader, swapped_operands, fused_activation, other_operator,
        other_option, other_constant, other_constant_shape, half_weights, other_zero_point,
        dynamic_batch, other_bias, other_operand, operator_between, computed_operand,
        other_axis_spelling, dynamic_axis,
    )
}  # fmt: skip


def mutated(content, mutations):
    """`mutations` are pairs of a name in MUTATIONS and a seed."""
    model = loads(content)
    for name, seed in mutations:
        rng = random.Random(seed)
        op = rng.choice(list(model.ops))
        is_callable = op.graph is model.main or name not in ("inner_output", "second_reader")
        if is_callable:
            MUTATIONS[name](op.graph, op, rng)
    return model
