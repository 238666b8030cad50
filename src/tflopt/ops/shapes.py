"""Output shapes from operands and options. Each function refuses what it cannot know."""

from tflopt.errors import Malformed, Refusal
from tflopt.ir import Dim, DType, Kind, Op, Shape, Tensor, dims
from tflopt.ir.perms import permute
from tflopt.ops.operands import axis_option, pairs, reduced_axes, sizes, split_axis
from tflopt.ops.windows import windows_of


def _spliced(shape: Shape, axis: int, removed: int, *added: Dim) -> Shape:
    return (*shape[:axis], *added, *shape[axis + removed :])


def _common(candidates: list[Dim]) -> Dim:
    """The best-known of sizes that the kernel requires to be equal."""
    numbers = {size for size in candidates if isinstance(size, int)}
    if len(numbers) > 1:
        raise Malformed("the operands' sizes differ")
    return numbers.pop() if numbers else candidates[0]


def _divided(size: Dim, parts: Dim) -> Dim:
    """For sizes that the kernel requires to divide evenly."""
    if isinstance(size, int) and isinstance(parts, int) and size % parts:
        raise Malformed("a size does not divide evenly")
    return size // parts


def _require_image(tensor: Tensor) -> None:
    if tensor.rank != 4:
        raise Malformed("an operand is not of rank 4")


def _require_bias_for(op: Op, index: int, channels: Dim) -> None:
    if bias := op.optional(index):
        _common([dims.element_count(bias.shape), channels])


def same(op: Op) -> list[Shape]:
    return [op.input.shape]


def broadcast(op: Op) -> list[Shape]:
    return [dims.broadcast(*(tensor.shape for tensor in op.inputs))]


def select(op: Op) -> list[Shape]:
    return [op.inputs[1].shape]


def given_by_first(op: Op) -> list[Shape]:
    return [sizes(op, 0)]


def given_by_second(op: Op) -> list[Shape]:
    return [sizes(op, 1)]


def given_by_third(op: Op) -> list[Shape]:
    return [sizes(op, 2)]


def data_dependent(op: Op) -> list[Shape]:
    raise Refusal("the result's size depends on the data")


def shape(op: Op) -> list[Shape]:
    return [(op.input.rank,)]


def scalar(op: Op) -> list[Shape]:
    return [()]


def broadcast_args(op: Op) -> list[Shape]:
    return [(max(dims.fixed(tensor.shape[0]) for tensor in op.inputs),)]


def number_range(op: Op) -> list[Shape]:
    if not op.input.dtype.is_integer:
        raise Refusal("the length depends on float rounding")
    (start,), (limit,), (delta,) = (sizes(op, index) for index in range(3))
    return [(-((start - limit) // delta),)]


def reshape(op: Op) -> list[Shape]:
    operand = op.optional(1)
    if operand and operand.rank == 1 and operand.dtype is DType.INT32:
        target = sizes(op, 1)
    else:
        target = op.options["new_shape"] or ()
        target = () if target == (0,) else target  # How old converters wrote a scalar.
    total = dims.element_count(op.input.shape)
    if -1 in target:
        rest = dims.element_count(size for size in target if size != -1)
        target = _spliced(target, target.index(-1), 1, total // rest)
    if dims.is_static((total, *target)) and dims.element_count(target) != total:
        raise Refusal("the reshape changes the number of elements")
    return [target]


def squeeze(op: Op) -> list[Shape]:
    x = op.input
    if listed := op.options["squeeze_dims"]:
        axes = {axis % x.rank for axis in listed}
    else:
        axes = {axis for axis, size in enumerate(x.static_shape) if size == 1}
    return [tuple(size for axis, size in enumerate(x.shape) if axis not in axes)]


def expand_dims(op: Op) -> list[Shape]:
    return [_spliced(op.input.shape, op.axes(1, op.input.rank + 1)[0], 0, 1)]


def transpose(op: Op) -> list[Shape]:
    if sorted(op.perm) != list(range(op.input.rank)):
        raise Malformed("the permutation is not one")
    return [permute(op.input.shape, op.perm)]


def pad(op: Op) -> list[Shape]:
    amounts = zip(op.input.shape, pairs(op, 1), strict=True)
    return [tuple(size + before + after for size, (before, after) in amounts)]


def tile(op: Op) -> list[Shape]:
    return [tuple(size * n for size, n in zip(op.input.shape, sizes(op, 1), strict=True))]


def concatenation(op: Op) -> list[Shape]:
    joined = axis_option(op, op.input.rank)
    columns = enumerate(zip(*(tensor.shape for tensor in op.inputs), strict=True))
    return [
        tuple(sum(column) if axis == joined else _common([*column]) for axis, column in columns)
    ]


def pack(op: Op) -> list[Shape]:
    columns = zip(*(tensor.shape for tensor in op.inputs), strict=True)
    each = tuple(_common([*column]) for column in columns)
    return [_spliced(each, axis_option(op, len(each) + 1), 0, len(op.inputs))]


def unpack(op: Op) -> list[Shape]:
    count: int = op.options["num"]
    axis = axis_option(op, op.input.rank)
    _common([op.input.shape[axis], count, len(op.outputs) or count])
    return [_spliced(op.input.shape, axis, 1)] * count


def split(op: Op) -> list[Shape]:
    whole, axis = op.inputs[1].shape, split_axis(op)
    count: int = op.options["num_splits"]
    _common([count, len(op.outputs) or count])
    return [_spliced(whole, axis, 1, _divided(whole[axis], count))] * count


def split_v(op: Op) -> list[Shape]:
    whole, axis, parts = op.input.shape, split_axis(op), sizes(op, 1)
    rest = whole[axis] - sum(part for part in parts if part != -1)
    if -1 not in parts:
        _common([rest, 0])
    return [_spliced(whole, axis, 1, rest if part == -1 else part) for part in parts]


def gather(op: Op) -> list[Shape]:
    table, indices = op.inputs
    batch_dims = op.options["batch_dims"]
    return [_spliced(table.shape, axis_option(op, table.rank), 1, *indices.shape[batch_dims:])]


def gather_nd(op: Op) -> list[Shape]:
    table, indices = op.inputs
    if (depth := dims.fixed(indices.shape[-1])) > table.rank:
        raise Malformed("an index has more axes than the table")
    return [indices.shape[:-1] + table.shape[depth:]]


def embedding_lookup(op: Op) -> list[Shape]:
    indices, table = op.inputs
    return [indices.shape[:1] + table.shape[1:]]


def one_hot(op: Op) -> list[Shape]:
    return [_spliced(op.input.shape, axis_option(op, op.input.rank + 1), 0, *sizes(op, 1))]


def top_k(op: Op) -> list[Shape]:
    return [op.input.shape[:-1] + sizes(op, 1)] * 2


def reduce(op: Op) -> list[Shape]:
    axes, columns = reduced_axes(op), enumerate(op.input.shape)
    if op.options.get("keep_dims"):
        return [tuple(1 if axis in axes else size for axis, size in columns)]
    return [tuple(size for axis, size in columns if axis not in axes)]


def windowed(op: Op) -> list[Shape]:
    batch, height, width, channels = op.input.shape
    down, across = windows_of(op)
    if op.kind is Kind.CONV_2D:
        channels = op.inputs[1].shape[0]
    elif op.kind is Kind.DEPTHWISE_CONV_2D:
        channels = op.inputs[1].shape[3]
    _require_bias_for(op, 2, channels)
    return [(batch, down.output_size(height), across.output_size(width), channels)]


def transpose_conv(op: Op) -> list[Shape]:
    _require_image(x := op.inputs[2])
    batch, height, width, channels = sizes(op, 0)
    _require_bias_for(op, 3, channels)
    _common([batch, x.shape[0]])
    return [(batch, height, width, channels)]


def fully_connected(op: Op) -> list[Shape]:
    units, depth = op.inputs[1].shape
    _require_bias_for(op, 2, units)
    rows = _divided(dims.element_count(op.input.shape), depth)
    if op.options["keep_num_dims"]:
        return [(*op.input.shape[:-1], units)]
    return [(rows, units)]


def batch_matmul(op: Op) -> list[Shape]:
    left, right = (tensor.shape for tensor in op.inputs)
    rows = left[-1 if op.options["adj_x"] else -2]
    columns = right[-2 if op.options["adj_y"] else -1]
    _common([left[-2 if op.options["adj_x"] else -1], right[-1 if op.options["adj_y"] else -2]])
    return [(*dims.broadcast(left[:-2], right[:-2]), rows, columns)]


def sequence_lstm(op: Op) -> list[Shape]:
    recurrent_weights = op.inputs[8]
    return [(*op.input.shape[:-1], recurrent_weights.shape[-1])]


def resize(op: Op) -> list[Shape]:
    _require_image(op.input)
    return [_spliced(op.input.shape, 1, 2, *sizes(op, 1))]


def depth_to_space(op: Op) -> list[Shape]:
    (batch, height, width, channels), block = op.input.shape, op.options["block_size"]
    return [(batch, height * block, width * block, _divided(channels, block**2))]


def space_to_depth(op: Op) -> list[Shape]:
    (batch, height, width, channels), block = op.input.shape, op.options["block_size"]
    return [(batch, _divided(height, block), _divided(width, block), channels * block**2)]


def space_to_batch(op: Op) -> list[Shape]:
    (batch, *rest), blocks = op.input.shape, sizes(op, 1)
    spatial = zip(rest[: len(blocks)], blocks, pairs(op, 2), strict=True)
    inner = [_divided(size + before + after, block) for size, block, (before, after) in spatial]
    return [(batch * dims.element_count(blocks), *inner, *rest[len(blocks) :])]


def batch_to_space(op: Op) -> list[Shape]:
    (batch, *rest), blocks = op.input.shape, sizes(op, 1)
    spatial = zip(rest[: len(blocks)], blocks, pairs(op, 2), strict=True)
    inner = [size * block - before - after for size, block, (before, after) in spatial]
    return [(_divided(batch, dims.element_count(blocks)), *inner, *rest[len(blocks) :])]
