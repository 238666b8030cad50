import numpy as np
import pytest

from support import assert_refuses, optimized, rewritten, run_model
from support.rewriting import as_bytes
from tflopt.errors import UsageError
from tflopt.formats import loads
from tflopt.ir import DType, Kind
from tflopt.ops import kinds_where
from tflopt.ops.table import TABLE
from tflopt.recipes import Sketch
from tflopt.rewrite.session import Settings

X = np.float32([[1.5, -2.5, 0.25], [-0.5, 7, 3]])
Y = np.float32([2, -0.75, 3])
MASK = X > 0
OPERANDS = {
    **dict.fromkeys((Kind.LOG, Kind.SQRT, Kind.RSQRT), (abs(X),)),
    **dict.fromkeys((Kind.LOGICAL_AND, Kind.LOGICAL_OR), (MASK, Y > 0)),
    **dict.fromkeys((Kind.ADD_N, Kind.ATAN2, Kind.CONCATENATION, Kind.PACK), (X, X[::-1])),
    **dict.fromkeys((Kind.REDUCE_ALL, Kind.REDUCE_ANY), (MASK, [0])),
    Kind.LOGICAL_NOT: (MASK,),
    Kind.POW: (abs(X), Y),
    Kind.BITWISE_XOR: ([5, -3], [6, 9]),
    Kind.SELECT_V2: (MASK, X, Y),
    Kind.RESHAPE: (X, [3, -1]),
    Kind.SQUEEZE: (X[None],),
    Kind.EXPAND_DIMS: (X, -1),
    Kind.TRANSPOSE: (X, [1, 0]),
    Kind.SLICE: (X, [0, 1], [1, -1]),
    Kind.STRIDED_SLICE: (X, [0, 2], [2, 0], [1, -1]),
    Kind.SPLIT: (1, X),
    Kind.SPLIT_V: (X, [1, -1], 1),
    Kind.GATHER: (X, [1, 1, 0]),
    Kind.PAD: (X, [[1, 0], [0, 2]]),
    Kind.PADV2: (X, [[1, 0], [0, 2]], 4.0),
    Kind.TILE: (X, [2, 2]),
    Kind.BROADCAST_TO: (Y, [2, 3]),
    Kind.FILL: ([2, 3], 4.0),
    Kind.REVERSE_V2: (X, [1]),
}
OPTIONS = {
    Kind.CAST: {"likes": [(DType.INT32, None)]},
    Kind.CONCATENATION: {"axis": -1},
    Kind.PACK: {"axis": 1, "values_count": 2},
    Kind.UNPACK: {"axis": 1, "num": 3},
    Kind.SPLIT: {"num_splits": 3},
    Kind.SPLIT_V: {"num_splits": 2},
}


@pytest.mark.parametrize("kind", kinds_where(lambda spec: spec.evaluate))
def test_numpy_computes_what_litert_does(kind):
    spec, m = TABLE[kind], Sketch()
    usual = (X, [-1]) if spec.reduces else (X, Y) if spec.data is None else (X,)
    results = m.multi_op(kind, *OPERANDS.get(kind, usual), **OPTIONS.get(kind, {}))
    (op,) = m.staged
    values = spec.evaluate(op, *(tensor.constant.stored for tensor in op.inputs))
    wanted = run_model(as_bytes(m.model(results)), [])
    for got, want in zip(values if isinstance(values, list) else [values], wanted, strict=True):
        assert got.shape == want.shape
        np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=1e-5)


@pytest.mark.parametrize("kind", [Kind.DIV, Kind.FLOOR_DIV, Kind.FLOOR_MOD])
def test_negative_integers_divide_as_in_the_kernel(kind):
    m = Sketch()
    y = m.add(m.input((4,), (DType.INT32, None)), m.op(kind, [7, -7, 7, -7], [2, 2, -2, -2]))
    assert optimized(m.model(y), "fold_constants") == {"ADD": 1}


def test_a_fill_does_not_grow_the_file():
    m = Sketch()
    assert_refuses(m.model(m.op(Kind.FILL, [2**15, 2**13], 1.0)), "fold_constants")


def test_a_named_fold_does_not_make_gigabytes_of_kilobytes():
    m = Sketch()
    assert_refuses(m.model(m.op(Kind.MUL, m.random(2**14, 1), m.random(2**14))), "fold_mul")


def test_a_gathered_table_is_dequantized():
    m = Sketch()
    rows = m.op(Kind.GATHER, m.quantized(m.random(4, 3)), m.input((5,), (DType.INT32, None)))
    assert optimized(m.model(m.op(Kind.DEQUANTIZE, rows)), "fold_dequantize") == {"GATHER": 1}


def layers_with_one_weight_changed_by(amount):
    m = Sketch()
    x, weights = m.input((1, 32)), m.random(32, 32)
    other = weights.copy()
    other[-1, -1] += amount
    return m.model(m.mul(*(m.op(Kind.FULLY_CONNECTED, x, w, None) for w in (weights, other))))


@pytest.mark.parametrize("difference", [0, 1])
def test_large_constants_are_equal_only_if_every_byte_is(difference):
    before = as_bytes(layers_with_one_weight_changed_by(difference))
    counts = optimized(before, "common_subexpression_elimination")
    assert counts["FULLY_CONNECTED"] == 1 + difference
    shared = rewritten(before, "remove_duplicate_const")
    assert sum(t.is_literal for t in loads(shared).main.tensors) == 1 + difference
    assert rewritten(shared, "remove_duplicate_const") == shared


@pytest.mark.parametrize(
    ("middle", "left"), [(DType.INT64, 0), (DType.INT8, 2), (DType.FLOAT32, 2)]
)
def test_only_a_lossless_cast_is_skipped(middle, left):
    m = Sketch()
    x = m.input((2,), (DType.INT32, None))
    y = m.add(m.op(Kind.CAST, m.op(Kind.CAST, x, like=(middle, None)), like=x), 1)
    assert (
        optimized(m.model(y), "remove_noop", inputs=[np.int32([2**24 + 1, -300])])["CAST"] == left
    )


def frozen(**input_shapes):
    m = Sketch()
    model = m.model(m.pad(m.input((-1, 4)), [(1, 0), (0, 0)]))
    return loads(rewritten(model, "freeze_shapes", settings=Settings(input_shapes=input_shapes)))


def test_frozen_sizes_reach_the_outputs():
    assert frozen(x0=(3, 4)).main.outputs[0].shape == (4, 4)
    assert frozen().main.outputs[0].shape == (2, 4)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [({"y": (3, 4)}, "no input 'y'"), ({"x0": (3,)}, "2 sizes"), ({"x0": (3, 5)}, "only the axes")],
)
def test_a_wrong_input_shape_is_explained(shapes, message):
    with pytest.raises(UsageError, match=message):
        frozen(**shapes)


def test_frozen_sizes_reach_into_branches():
    def branch(kind):
        m = Sketch()
        return m.graph(m.op(kind, m.input((-1, 4))), kind.lower())

    m = Sketch()
    condition, x = m.input((1,), (DType.BOOL, None)), m.input((-1, 4))
    branches = {"then_subgraph_index": branch(Kind.NEG), "else_subgraph_index": branch(Kind.ABS)}
    model = m.model(m.op(Kind.IF, condition, x, like=x, shape=x.shape, **branches))
    result = rewritten(model, "freeze_shapes", settings=Settings(input_shapes={"x1": (3, 4)}))
    assert [graph.outputs[0].shape for graph in loads(result).graphs] == [(3, 4)] * 3


def test_no_indices_give_the_default():
    m = Sketch()
    nothing = np.zeros((0, 1), np.int32), [4], np.zeros(0, np.float32)
    dense = m.op(Kind.SPARSE_TO_DENSE, *nothing, 0.5, validate_indices=False)
    assert optimized(m.model(m.add(m.input((4,)), dense)), "fold_sparse_to_dense") == {"ADD": 1}
