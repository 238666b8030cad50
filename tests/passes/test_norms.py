import numpy as np
import pytest

from support import assert_refuses, optimized, rewritten, run_model
from tflopt.formats import dumps, loads
from tflopt.ir import Format, Kind
from tflopt.recipes import Sketch, int8

CIRCLE = {"output_format": Format.CIRCLE}


def mean(m, x, axes, **options):
    return m.reduce(Kind.MEAN, x, axes, **options)


def rsqrt(m, variance):
    return m.op(Kind.RSQRT, m.add(variance, 1e-3))


def folded(m, x, axes, scale, shift):
    mu = mean(m, x, axes)
    factor = m.mul(rsqrt(m, mean(m, m.op(Kind.SQUARED_DIFFERENCE, mu, x), axes)), scale)
    return m.add(m.mul(x, factor), m.op(Kind.SUB, shift, m.mul(mu, factor)), activation="RELU")


def centred_twice(m, x, axes, scale, shift):
    centred = m.sub(x, mean(m, x, axes))
    squares = mean(m, m.op(Kind.SQUARE, centred), axes)
    variance = m.sub(squares, m.op(Kind.SQUARE, mean(m, centred, axes)), activation="RELU")
    return m.add(m.mul(centred, m.mul(rsqrt(m, variance), scale)), shift)


def divided(m, x, axes, scale, shift, epsilon=1e-9):
    first, second = (m.sub(x, mean(m, x, axes)) for _ in range(2))
    squares = m.reduce(Kind.SUM, m.op(Kind.POW, second, 2.0), axes)
    unbiased = m.op(Kind.DIV, squares, float(np.prod([x.shape[a] for a in axes]) - 1))
    y = m.op(Kind.DIV, first, m.add(m.op(Kind.SQRT, unbiased), epsilon))
    return m.add(m.mul(y, scale), shift)


def squeezed(m, x, axes, scale, shift):
    def restored(statistic):
        return m.reshape(statistic, [1 if a in axes else n for a, n in enumerate(x.shape)])

    mu = mean(m, x, axes, keep_dims=False)
    squares = m.op(Kind.SQUARED_DIFFERENCE, x, restored(mu))
    factor = rsqrt(m, mean(m, squares, axes, keep_dims=False))
    y = m.add(m.mul(x, restored(factor)), restored(m.op(Kind.SUB, 0.0, m.mul(factor, mu))))
    return m.add(m.mul(y, scale), shift)


def one_pass(m, x, axes, scale, shift):
    mu = mean(m, x, axes)
    variance = m.sub(mean(m, m.mul(x, x), axes), m.mul(mu, mu))
    return m.add(m.mul(m.mul(m.sub(x, mu), rsqrt(m, variance)), scale), shift)


SPELLINGS = [folded, centred_twice, divided, squeezed, one_pass]


def norm(spelling, shape, axes, parameters, **options):
    m = Sketch()
    scale, shift = m.random(*parameters), m.random(*parameters)
    return m.model(spelling(m, m.input(shape), axes, scale, shift, **options))


def circle_counts(model, *passes):
    return loads(rewritten(model, *passes, **CIRCLE)).op_counts()


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("form", [((-1, 5, 6, 4), (1, 2), (4,)), ((2, 4, 9), (2,), (4, 1))])
def test_instance_norm_in_any_spelling(spelling, form):
    model = norm(spelling, *form)
    assert circle_counts(model, "fuse_instnorm") == {"INSTANCE_NORM": 1}
    assert optimized(model, "fuse_instnorm")["MEAN"] == 2


@pytest.mark.parametrize("axes", [(1,), (2, 3), (0, 1, 2), (1, 2, 3)])
def test_other_axes_are_no_instance_norm(axes):
    assert_refuses(norm(folded, (4, 4, 4, 4), axes, (4,)), "fuse_instnorm")


def test_instance_norm_may_also_reduce_a_batch_of_one():
    model = norm(folded, (1, 4, 4, 4), (0, 1, 2), (4,))
    assert circle_counts(model, "fuse_instnorm") == {"INSTANCE_NORM": 1}
    optimized(model, "fuse_instnorm")


def test_a_scale_along_the_width_stays_outside_instance_norm():
    model = norm(one_pass, (1, 4, 4, 4), (1, 2), (4, 1))
    assert circle_counts(model, "fuse_instnorm") == {"INSTANCE_NORM": 1, "MUL": 1, "ADD": 1}
    optimized(model, "fuse_instnorm")


def test_a_large_epsilon_after_the_root_is_lossy_only_to_fuse():
    model = norm(divided, (1, 5, 6, 4), (1, 2), (4,), epsilon=1e-3)
    assert optimized(model, "simplify_normalization")["MEAN"] == 2
    assert circle_counts(model, "fuse_instnorm") == {"INSTANCE_NORM": 1}
    optimized(model, "fuse_instnorm", tolerance=2e-3)


@pytest.mark.parametrize("epsilon", [1e-3, 1e-9])
def test_instance_norm_expands_to_its_formula(epsilon):
    m = Sketch()
    scale, shift, x = m.random(4), m.random(4), m.random(2, 4, 4, 4)
    x[..., 0] = 64  # A flat channel, where the scale is at its largest.
    y = m.op(Kind.INSTANCE_NORM, m.input(x.shape), scale, shift, epsilon=epsilon)
    after = rewritten(dumps(m.model(y), Format.CIRCLE), level=0)
    centred = x - x.mean((1, 2), keepdims=True)
    wanted = centred / np.sqrt(x.var((1, 2), keepdims=True) + epsilon) * scale + shift
    np.testing.assert_allclose(run_model(after, [x])[0], wanted, atol=2e-4)


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(
    "form",
    [
        ((-1, 5, 8), (2,), (8,)),
        ((2, 6, 6), (1,), (6,)),
        ((1, 4, 5, 6), (2, 3), (4, 1, 1)),
        ((-1, 4, 5, 3, 2), (1, 2, 4), (3, 2)),
        ((2, 4, 5, 3, 1), (1, 2, 4), (3, 1)),
        ((2, 5, 3, 2), (1, 3), ()),
    ],
)
def test_simplified_norms_are_equal_and_stay_as_they_are(spelling, form):
    model = norm(spelling, *form)
    assert optimized(model, "simplify_normalization")["MEAN"] in (2, 4)
    assert_refuses(rewritten(model, "simplify_normalization"), "simplify_normalization")
    optimized(model, level=2)
    assert_refuses(rewritten(model, level=2), level=2)


@pytest.mark.parametrize(
    ("outer", "inner", "axes"),
    [
        ((1, 8, 8, 16), (1, 64, 4, 4), (1, 3)),
        ((1, 64, 16), (1, 64, 4, 4), (1, 3)),
        ((64, 4, 4), (64, 4, 4), (0, 2)),
        ((1, 8, 8, 4, 4), (1, 8, 8, 4, 4), (1, 2, 4)),
    ],
)
def test_a_level_settles_on_a_group_norm(outer, inner, axes):
    m = Sketch()
    y = centred_twice(m, m.reshape(m.input(outer), inner), axes, m.random(4, 4), m.random(4, 4))
    model = m.model(m.reshape(y, outer))
    optimized(model, level=2)
    assert_refuses(rewritten(model, level=2), level=2)


@pytest.mark.parametrize("spelling", [folded, centred_twice, divided, squeezed])
def test_layer_norm_ends_in_its_scale_and_shift(spelling):
    after = loads(rewritten(norm(spelling, (2, 5, 8), (2,), (8,)), "simplify_normalization"))
    *core, scale, shift = after.graphs[0].ops
    passes = [op.kind for op in core if any(t.shape == (2, 5, 8) for t in op.inputs)]
    assert passes == ["MEAN", "SUB", "MUL", "MEAN", "MUL"]
    assert (scale.kind, shift.kind) == ("MUL", "ADD")
    assert scale.inputs[1].elements == shift.inputs[1].elements == 8


def test_a_large_mean_does_not_cancel():
    model = norm(centred_twice, (2, 5, 8), (2,), (8,))
    optimized(model, level=2, inputs=[Sketch().random(2, 5, 8) + 1000], tolerance=1e-5)


def test_group_norm_never_splits_its_data():
    m = Sketch()
    x = m.input((-1, 4, 5, 6))
    y = centred_twice(m, m.reshape(x, (x.shape[0], 4, 5, 3, 2)), (1, 2, 4), m.random(3, 2), 0.5)
    model = m.model(m.reshape(y, x.shape))
    optimized(model, "simplify_normalization")
    after = loads(rewritten(model, "simplify_normalization"))
    assert max(op.output.rank for op in after.ops) == 4


def test_a_scale_for_each_position_stays_outside_a_group_norm():
    m = Sketch()
    x = m.input((2, 5, 3, 4))
    y = m.mul(m.mul(x, rsqrt(m, mean(m, m.op(Kind.SQUARE, x), [1, 3]))), m.random(2, 5, 3, 4))
    assert optimized(m.model(y), "simplify_normalization")["MEAN"] == 2


def test_a_statistic_that_broadcasts_along_the_wrong_axis_is_no_norm():
    m = Sketch()
    x = m.input((1, 4, 4))
    mu = mean(m, x, [2], keep_dims=False)
    factor = rsqrt(m, mean(m, m.op(Kind.SQUARED_DIFFERENCE, x, mu), [2]))
    assert_refuses(m.model(m.mul(m.sub(x, mu), factor)), "simplify_normalization", "fuse_instnorm")


@pytest.mark.parametrize(("scale", "subtractions"), [(1e-6, 0), (1e-3, 1)])
def test_a_quantized_correction_goes_only_if_it_cannot_matter(scale, subtractions):
    m = Sketch()
    step = int8(1 / 64, -128)
    variance = mean(m, m.input((8, 4), step), [1], like=step)
    corrected = m.sub(variance, m.input((8, 1), int8(scale, -128)), like=step, activation="RELU")
    model = m.model(m.add(corrected, m.quantized(1e-3), like=step))
    assert optimized(model, "simplify_normalization")["SUB"] == subtractions


def on_onert(content, inputs, folder):
    onert = pytest.importorskip("onert")
    path = folder / "model.circle"
    path.write_bytes(content)
    return onert.infer.session(str(path)).infer(inputs)[0]


def assert_fuses_for_onert(model, passes, counts, inputs, folder):
    """onert on the fused model, and LiteRT on its expansion, agree with the original."""
    fused = rewritten(model, *passes, **CIRCLE)
    assert loads(fused).op_counts() == counts
    (wanted,) = run_model(dumps(model, Format.TFLITE), inputs)
    np.testing.assert_allclose(run_model(rewritten(fused, level=0), inputs)[0], wanted, atol=1e-5)
    np.testing.assert_allclose(on_onert(fused, inputs, folder), wanted, atol=1e-5)


def rms_norm(m, axis):
    x = m.input((1, 4, 4, 4))
    return m.mul(rsqrt(m, mean(m, m.mul(x, x), [axis])), x)


def test_rms_norm_with_its_scale(tmp_path):
    m = Sketch()
    model = m.model(m.op(Kind.MUL, m.random(1, 1, 4), m.mul(rms_norm(m, -1), 2)))
    passes = ("fuse_rmsnorm", "fuse_mul_with_rmsnorm")
    assert_fuses_for_onert(model, passes, {"RMS_NORM": 1}, [m.random(1, 4, 4, 4)], tmp_path)


def test_rms_norm_needs_no_reshape():
    m = Sketch()
    x = m.input((-1, 4, 8))
    squares = m.add(mean(m, m.mul(x, x), [2], keep_dims=False), 1e-6)
    y = m.mul(x, m.op(Kind.RSQRT, m.reshape(squares, (*x.shape[:2], 1))))
    assert "RESHAPE" not in optimized(m.model(y), "simplify_normalization")


def test_rms_norm_takes_only_the_last_axis():
    m = Sketch()
    assert_refuses(m.model(rms_norm(m, 1)), "fuse_rmsnorm")
    m = Sketch()
    model = m.model(m.mul(rms_norm(m, 3), m.random(4, 1)))
    assert circle_counts(model, "fuse_rmsnorm", "fuse_mul_with_rmsnorm")["MUL"] == 1


def rope(m, x, sin, cos, front=range(4, 8), source=None, negate=True):
    second = m.slice_axis(source or x, 3, front)
    rotated = m.concat([m.mul(second, -1) if negate else second, m.slice_axis(x, 3, range(4))], 3)
    return m.model(m.add(m.op(Kind.MUL, sin, rotated), m.mul(x, cos)))


@pytest.mark.parametrize("negate", [True, False])
def test_rope_with_constant_tables(negate, tmp_path):
    m = Sketch()
    model = rope(m, m.input((1, 2, 3, 8)), m.random(8), m.random(8), negate=negate)
    assert_fuses_for_onert(model, ["fuse_rope"], {"ROPE": 1}, [m.random(1, 2, 3, 8)], tmp_path)


def test_rope_with_computed_tables(tmp_path):
    m = Sketch()
    shapes = [(1, 2, 1, 8), (1, 1, 1, 8), (1, 1, 1, 8)]
    model, inputs = rope(m, *map(m.input, shapes)), [m.random(*shape) for shape in shapes]
    assert_fuses_for_onert(model, ["fuse_rope"], {"ROPE": 1}, inputs, tmp_path)


@pytest.mark.parametrize(
    "build",
    [
        lambda m, x: rope(m, x, m.random(8), m.random(8), front=range(3, 7)),
        lambda m, x: rope(m, x, m.random(8), m.random(8), source=m.input((1, 2, 3, 8))),
        lambda m, x: rope(m, x, m.random(3, 8), m.random(3, 8)),
    ],
    ids=["other range", "other source", "a row for each position"],
)
def test_near_misses_of_rope_stay(build):
    m = Sketch()
    assert_refuses(build(m, m.input((1, 2, 3, 8))), "fuse_rope")
