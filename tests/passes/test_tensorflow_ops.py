"""Resolved operators against TensorFlow's own. They share a file because its import is slow."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from support import assert_refuses, rewritten, run_model
from support.oracle import RESOLVERS
from tflopt.formats import loads
from tflopt.ir import DType, Tensor
from tflopt.ops.custom import EQUALS
from tflopt.recipes import Sketch

tf = pytest.importorskip("tensorflow")

X, Y = (2, 3, 4), (3, 1)
IMAGE = (2, 6, 8, 4)
WINDOW = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 3, 1], "padding": "SAME"}
PADS = np.int64([[0, 1], [2, 0], [1, 1]])


def _names(text, **arguments):
    return dict.fromkeys(text.split(), arguments)


# A tuple is the shape of a model input, an array is a constant, and the rest are attributes.
CALLS = {
    **_names("Abs Ceil Cos Exp Floor Log LogicalNot Neg Rint Round Rsqrt Sigmoid", x=X),
    **_names("Sign Sin Sqrt Square Tanh ZerosLike", x=X),
    **_names("Elu Relu Relu6", features=X),
    **_names("Softmax LogSoftmax", logits=X),
    **_names("Add AddV2 Sub Mul Div RealDiv FloorDiv FloorMod Pow Maximum Minimum", x=X, y=Y),
    **_names("SquaredDifference Equal NotEqual Less LessEqual Greater GreaterEqual", x=X, y=Y),
    **_names("LogicalAnd LogicalOr", x=X, y=Y),
    **_names("Sum Prod Max Min Mean All Any", input=X, axis=np.int64([-1]), keep_dims=True),
    **_names("ArgMax ArgMin", input=X, dimension=np.array(1, np.int32)),
    **_names("BatchMatMul BatchMatMulV2", x=X, y=(2, 3, 5), adj_x=True),
    **_names("DepthToSpace SpaceToDepth", input=IMAGE, block_size=2),
    "BatchMatMulV3": {"x": X, "y": (5, 4), "Tout": tf.float32, "adj_y": True},
    "AddN": {"inputs": [X, X, X]},
    "BiasAdd": {"value": X, "bias": (4,)},
    "LeakyRelu": {"features": X, "alpha": 0.3},
    "Cast": {"x": X, "DstT": tf.int32},
    "Cumsum": {"x": X, "axis": np.array(1), "exclusive": True},
    "Shape": {"input": X, "out_type": tf.int64},
    "Range": {"start": np.array(7), "limit": np.array(0), "delta": np.array(-2)},
    "BroadcastTo": {"input": Y, "shape": np.int64(X)},
    "Fill": {"dims": np.int32(X), "value": ()},
    "Tile": {"input": X, "multiples": np.int64([1, 2, 2])},
    "Reshape": {"tensor": X, "shape": np.int64([-1, 6])},
    "ExpandDims": {"input": X, "axis": np.array(-1)},
    "Squeeze": {"input": (1, 3, 1), "axis": [-1]},
    "Transpose": {"x": (2, 1, 3, 2, 2, 3), "perm": np.int64([5, 0, 2, 1, 4, 3])},
    "Slice": {"input": X, "begin": np.int64([0, 1, 1]), "size": np.int64([-1, 2, 2])},
    "StridedSlice": {
        "input": X,
        **{"begin": np.int64([1, -1]), "end": np.int64([2, 0]), "strides": np.int64([1, -1])},
        **{"end_mask": 2, "shrink_axis_mask": 1},
    },
    "SelectV2": {"condition": np.array([True, False, False, True]), "t": X, "e": Y},
    "ConcatV2": {"values": [X, (2, 1, 4)], "axis": np.array(-2)},
    "GatherV2": {
        "params": X,
        "indices": np.int64([[2], [0]]),
        "axis": np.array(1),
        "batch_dims": 1,
    },
    "GatherNd": {"params": X, "indices": np.int64([[1, 2], [0, 1]])},
    "Pack": {"values": [X, X], "axis": 1},
    "Unpack": {"value": X, "num": 3, "axis": 1},
    "Split": {"axis": np.array(2, np.int32), "value": X, "num_split": 2},
    "SplitV": {
        "value": X,
        **{"size_splits": np.int64([1, -1]), "axis": np.array(-1, np.int32), "num_split": 2},
    },
    "Pad": {"input": X, "paddings": PADS},
    "PadV2": {"input": X, "paddings": PADS, "constant_values": ()},
    "MirrorPad": {"input": X, "paddings": PADS, "mode": "SYMMETRIC"},
    "ScatterNd": {"indices": np.int64([[3], [3]]), "updates": X, "shape": np.int64([5, 3, 4])},
    "MaxPool": {"input": IMAGE, **WINDOW},
    "AvgPool": {"value": IMAGE, **WINDOW},
}


def _values(shape, dtype, generator):
    sizes = generator.uniform(1, 8, shape) * generator.choice((-1, 1), shape)
    return np.asarray(sizes > 0 if dtype is DType.BOOL else sizes, dtype.numpy)


def _case(name, arguments, dtype=DType.FLOAT32, flex=True, values=_values):
    """A model of one custom operator, its inputs, and what TensorFlow makes of them."""
    m, generator, inputs, operands = Sketch(), np.random.default_rng(0), [], []

    def given(argument):
        if isinstance(argument, list) and isinstance(argument[0], tuple):
            return [given(shape) for shape in argument]
        if isinstance(argument, tuple):
            inputs.append(values(argument, dtype, generator))
            operands.append(m.input(argument, (dtype, None)))
            return inputs[-1]
        if isinstance(argument, np.ndarray):
            operands.append(argument)
            return tf.constant(argument)
        return argument

    actual = {key: given(argument) for key, argument in arguments.items()}
    function = getattr(tf.raw_ops, name)
    wanted = [result.numpy() for result in tf.nest.flatten(function(**actual))]
    with tf.Graph().as_default():
        symbolic = tf.nest.map_structure(lambda a: a.numpy() if tf.is_tensor(a) else a, actual)
        node = tf.nest.flatten(function(**symbolic))[0].op.node_def
    if flex:
        builder = flexbuffers.Builder()
        with builder.Vector():
            builder.String(name)
            builder._WriteBlob(node.SerializeToString(), True, flexbuffers.Type.STRING)
        options = builder.Finish()
    else:
        plain = {k: v for k, v in arguments.items() if isinstance(v, int | str | list)}
        options = flexbuffers.Dumps(plain)
    results = [Tensor("", DType.of(value), np.shape(value)) for value in wanted]
    code = f"Flex{name}" if flex else name
    outputs = m.custom(code, *operands, results=results, options=bytes(options))
    return m.model(outputs), inputs, wanted


def _assert_resolves(case, *passes):
    model, inputs, wanted = case
    content = rewritten(model, *passes)
    assert not any(op.custom_code for op in loads(content).ops)
    for resolver in RESOLVERS:
        for got, want in zip(run_model(content, inputs, resolver), wanted, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", EQUALS)
def test_a_flex_operator_equals_its_built_in_one_in_every_listed_type(name):
    for dtype in EQUALS[name].types:
        _assert_resolves(_case(name, CALLS[name], dtype), "resolve_flex_ops")


@pytest.mark.parametrize("name", [name for name in EQUALS if CALLS[name].get("y") == Y])
def test_a_binary_operator_broadcasts_at_its_highest_rank(name):
    equal = EQUALS[name]
    shapes = {"x": (2, 1, 2, 1, 2)[: equal.max_rank], "y": (1, 3, 1, 3, 1)[: equal.max_rank]}
    for dtype in equal.types:
        _assert_resolves(_case(name, shapes, dtype), "resolve_flex_ops")


@pytest.mark.parametrize(
    ("name", "arguments", "dtype"),
    [
        ("AddV2", {"x": X, "y": Y}, DType.FLOAT64),
        ("Transpose", {"x": (1,) * 7, "perm": np.arange(7)}, DType.FLOAT32),
        ("BiasAdd", {"value": (1, 3, 3, 3), "bias": (3,), "data_format": "NCHW"}, DType.FLOAT32),
        ("Cast", {"x": X, "DstT": tf.float64}, DType.FLOAT32),
        ("Erf", {"x": X}, DType.FLOAT32),
    ],
)
def test_what_no_built_in_kernel_takes_stays(name, arguments, dtype):
    assert_refuses(_case(name, arguments, dtype)[0], "resolve_flex_ops")


@pytest.mark.parametrize(
    ("name", "pass_name"),
    [
        ("AddV2", "resolve_customop_add"),
        ("BatchMatMulV2", "resolve_customop_batchmatmul"),
        ("SplitV", "resolve_customop_splitv"),
        ("BroadcastTo", "resolve_former_customop"),
    ],
)
def test_a_plain_custom_operator_resolves(name, pass_name):
    _assert_resolves(_case(name, CALLS[name], flex=False), pass_name)


@pytest.mark.parametrize("transpose_a", [False, True])
@pytest.mark.parametrize("transpose_b", [False, True])
@pytest.mark.parametrize("constant", [False, True])
def test_matmul_honours_both_flags(transpose_a, transpose_b, constant):
    right = (5, 3) if transpose_b else (3, 5)
    arguments = {
        "a": (3, 2) if transpose_a else (2, 3),
        "b": Sketch().random(*right) if constant else right,
        "transpose_a": transpose_a,
        "transpose_b": transpose_b,
    }
    _assert_resolves(_case("MatMul", arguments, flex=False), "resolve_customop_matmul")


def _ties(shape, dtype, generator):
    return generator.choice(np.float32([-np.inf, -3, -2, -2, -1]), shape)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(
    ("size", "strides"), [((2, 2), (2, 2)), ((4, 3), (1, 2)), ((1, 1), (2, 3)), ((5, 4), (3, 1))]
)
@pytest.mark.parametrize("whole_batch", [False, True])
def test_argmax_pooling_finds_the_first_of_equal_maxima(padding, size, strides, whole_batch):
    arguments = {"input": IMAGE, "ksize": [1, *size, 1], "strides": [1, *strides, 1]}
    arguments |= {"padding": padding, "include_batch_in_index": whole_batch}
    model, inputs, (pooled, indices) = _case(
        "MaxPoolWithArgmax", arguments, flex=whole_batch, values=_ties
    )
    content = rewritten(model, "resolve_customop_max_pool_with_argmax")
    for resolver in RESOLVERS:
        got = run_model(content, inputs, resolver)
        np.testing.assert_array_equal(got[0].clip(-9), pooled.clip(-9))
        np.testing.assert_array_equal(got[1], indices)


def test_erf_is_right_to_float_rounding():
    x = np.linspace(-6, 6, 1001, dtype=np.float32)
    model, inputs, (want,) = _case("Erf", {"x": x.shape}, values=lambda *_: x)
    (got,) = run_model(rewritten(model, "resolve_custom_ops"), inputs)
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-6)
