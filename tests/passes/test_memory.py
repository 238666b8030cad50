"""LiteRT ignores a memory plan, so these tests run their models on tflite-micro."""

import re
import struct

import numpy as np
import pytest

from support import SHARED, assert_refuses, assert_same_results, rewritten
from support.command import tflopt
from support.images import Network, random_network
from support.independent import describe
from support.judges import Judges, needs_micro
from support.oracle import seeded_inputs
from support.rewriting import as_bytes
from support.samples import with_archive, with_metadata
from support.shared import needs_shared
from tflopt.errors import ExpectationError, TfloptError
from tflopt.formats import loads
from tflopt.ir import DType, Kind, Signature
from tflopt.ops.table import TABLE
from tflopt.ops.work import multiply_accumulates
from tflopt.passes.memory.packing import Packing
from tflopt.recipes import Sketch, int8
from tflopt.rewrite.session import Settings
from tflopt.targets import Limits
from tflopt.targets.arena import PLAN, planned_arena
from tflopt.targets.micro import Micro
from tflopt.targets.micro_kernels import IN_PLACE

pytestmark = needs_micro

ALL = ("run_in_stripes", "order_for_memory", "plan_memory")
TYPES = (DType.INT8, DType.FLOAT32, DType.INT16)


@pytest.fixture(scope="module")
def judges():
    with Judges() as opened:
        yield opened


@pytest.fixture
def shrunk(judges):
    """The result, and its arena as a share of the original's. All values must be identical."""

    def run(model, *passes, inputs=None, **options):
        before = as_bytes(model)
        after = rewritten(before, *passes, target="micro", **options)
        inputs = inputs or seeded_inputs(before, 1)
        want, got = judges.micro(before, inputs), judges.micro(after, inputs)
        assert want.runs, want.log
        assert got.runs, got.log
        for wanted, found in zip(want.outputs, got.outputs, strict=True):
            np.testing.assert_array_equal(found, wanted)
        assert [planned_arena(loads(c)) for c in (before, after)] == [want.arena, got.arena]
        assert rewritten(after, *passes, target="micro", **options) == after
        return after, got.arena / want.arena

    return run


def macs(content):
    return sum(map(multiply_accumulates, loads(content).ops))


def plan_of(content):
    return dict(loads(content).metadata).get(PLAN)


def with_plan(model, offsets):
    numbers = [offsets.get(tensor, -1) for tensor in model.main.tensors]
    blob = struct.pack(f"<{3 + len(numbers)}i", 0, 1, len(numbers), *numbers)
    return with_metadata(as_bytes(model), PLAN, blob)


def within(arena):
    return Settings(limits=Limits(max_arena=arena))


def branches(count, m=None):
    m = m or Sketch()
    x = m.input((8, 4))
    wide = [m.dense(x, 64) for _ in range(count)]
    return m.model([m.dense(tensor, 2) for tensor in wide])


def stem(dtype=DType.INT8):
    """Like the start of a MobileNet."""
    m = Network(0, dtype)
    halve = {"padding": "SAME", "stride_h": 2, "stride_w": 2}
    x = m.conv(m.input((1, 96, 96, 1), m.like()), 8, like=m.like(), **halve)
    x = m.depthwise(m.pointwise(m.residual(x), 48), like=m.like(), **halve)
    return as_bytes(m.model(m.pointwise(x, 4)))


@pytest.mark.parametrize("count", [2, 5, 40])
def test_branches_run_one_after_another(shrunk, count):
    after, _ = shrunk(branches(count), "order_for_memory")
    assert planned_arena(loads(after)) < 2048 + 128 + 64 * count + 256


def test_the_branch_that_leaves_less_behind_goes_first(shrunk):
    m = Sketch()
    x = m.input((8, 4))
    _, ratio = shrunk(m.model([m.dense(m.dense(x, 64), width) for width in (48, 1)]), *ALL)
    assert ratio == (2048 + 1536 + 32) / (2048 + 1536 + 128)


def test_pinned_operators_keep_their_order():
    m = Sketch()
    x = m.input((8, 4))
    wide = [m.custom(name, m.dense(x, 64))[0] for name in ("first", "second")]
    model = m.model([m.dense(tensor, 2) for tensor in reversed(wide)])
    ops = loads(rewritten(model, "order_for_memory")).main.ops
    assert [op.custom_code for op in ops] == ["", "first", "", "", "second", ""]


def elementwise(kind, dtype):
    m = Network(1, dtype)
    like = m.like()
    if kind in (Kind.LOGISTIC, Kind.TANH) and like[1]:
        centred = int8(1 / 128) if kind is Kind.TANH else int8(1 / 256, -128)
        like = centred if dtype is DType.INT8 else (dtype, type(like[1])(1 / 32768, 0))
    operands = [m.input((1, 5, 7, 16), like if TABLE[kind].copies else m.like())]
    if TABLE[kind].data is None:
        operands.insert(kind is Kind.PRELU, m.input((1, 1, 1, 16), (dtype, operands[0].quant)))
    like = int8(0.02) if kind is Kind.QUANTIZE else like
    options = {"alpha": 0.25} if kind is Kind.LEAKY_RELU else {}
    return m.model(m.op(kind, *operands, like=like, **options))


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [(k, t) for k in IN_PLACE for t in TYPES if not Micro.judge(elementwise(k, t).main.ops[0])],
)
def test_each_listed_kernel_runs_in_place(shrunk, kind, dtype):
    content = as_bytes(elementwise(kind, dtype))
    inputs = seeded_inputs(content)
    if kind in (Kind.RSQRT, Kind.DIV):
        inputs = [np.maximum(values, 30) for values in inputs]
    _, ratio = shrunk(content, "plan_memory", inputs=inputs)
    assert ratio < 0.81


def test_a_reshape_shares_the_address_of_an_input_that_is_read_again(shrunk):
    m = Sketch()
    x = m.input((16, 16))
    _, ratio = shrunk(m.model([m.reshape(x, (256,)), m.reshape(x, (4, 64))]), "plan_memory")
    assert ratio == 1 / 3


@pytest.mark.parametrize("needed", ["later", "as a view", "as an output"])
def test_an_operand_that_is_still_needed_is_not_overwritten(shrunk, needed):
    m = Sketch()
    x = m.op(Kind.NEG, m.input((16, 16)))
    kept = m.reshape(x, (1, 16, 16)) if needed == "as a view" else x
    y = m.op(Kind.ABS, x)
    after, _ = shrunk(m.model([y, kept] if needed == "as an output" else m.add(y, kept)), *ALL)
    assert planned_arena(loads(after)) == 2048


def test_no_plan_is_written_where_micro_does_as_well():
    m = Sketch()
    assert_refuses(m.model(m.dense(m.input((8, 4)), 64)), *ALL)


def test_a_gap_is_left_for_scratch_buffers(shrunk):
    m = Network(0, DType.INT8)
    x = m.transpose_conv(m.leak(m.input((1, 2, 64, 16), m.like())), 2, 2, like=m.like())
    x = m.leak(m.pointwise(m.gate(x), 12))
    _, ratio = shrunk(m.model(x), "plan_memory")
    assert ratio < 1


def test_the_tensors_of_a_loop_fit_around_the_plan(shrunk):
    m = Sketch()
    x = m.op(Kind.NEG, m.input((8, 32)))
    wide = m.op(Kind.TANH, m.dense(x, 256))
    (y,) = m.loop(3, lambda m, _, state: [m.op(Kind.TANH, m.dense(state, 32))], m.dense(wide, 32))
    _, ratio = shrunk(m.model(m.add(y, x)), "plan_memory")
    assert ratio < 0.7


@pytest.mark.parametrize("passes", [("plan_memory", "remove_duplicate_const"), ("plan_memory",)])
def test_the_plan_comes_after_all_that_renumbers_tensors(shrunk, passes):
    m = Sketch()
    x, factors = m.input((16, 16)), m.random(16)
    y = m.mul(m.op(Kind.TANH, m.mul(x, factors)), factors)
    after, ratio = shrunk(m.model(y), *passes, level=1)
    assert (len(loads(after).main.tensors), ratio) == (5, 0.5)


@pytest.mark.parametrize("offset", [0, 1008])
def test_a_fault_in_the_planner_is_caught_before_writing(monkeypatch, offset):
    def overlapping(packing):
        graph = packing.demand.model.main
        return {graph.inputs[0]: 0, graph.outputs[0]: offset}

    monkeypatch.setattr(Packing, "offsets", overlapping)
    m = Sketch()
    with pytest.raises(TfloptError, match="'x0' is overwritten while it is needed"):
        rewritten(m.model(m.transpose(m.input((16, 16)), (1, 0))), "plan_memory")


def test_a_loaded_plan_that_is_as_good_stays():
    m = Sketch()
    x = m.input((16, 16))
    y = m.add(x, m.op(Kind.TANH, x))
    offsets = {x: 1024, y.producer.inputs[1]: 0, y: 0}
    assert_refuses(with_plan(m.model(y), offsets), level=3, target="micro")


@pytest.mark.parametrize("options", [{"level": 2}, {"passes": ["strip_for_firmware"]}])
def test_a_loaded_plan_follows_its_tensors(judges, options):
    m = Sketch()
    x = m.input((16, 16))
    m.op(Kind.NEG, x)
    y = m.op(Kind.TANH, x)
    before = with_plan(m.model(y), {x: 0, y: 0})
    after = rewritten(before, *options.get("passes", ()), level=options.get("level"))
    assert (len(loads(after).main.tensors), judges.micro(after).arena) == (2, 1024)


def test_a_loaded_plan_that_is_wrong_goes():
    m = Sketch()
    x = m.input((16, 16))
    y = m.transpose(x, (1, 0))
    assert plan_of(rewritten(with_plan(m.model(y), {x: 0, y: 0}), "plan_memory")) is None


def test_stale_stored_shapes_are_not_planned():
    m = Sketch()
    y = m.op(Kind.TANH, m.op(Kind.NEG, m.input((16, 16))))
    y.stored = {"shape": np.array([1, 1], np.int32)}
    assert_refuses(m.model(y), "plan_memory")


@pytest.mark.parametrize("dtype", TYPES)
def test_stripes_cut_the_peak_and_change_no_value(shrunk, dtype):
    after, ratio = shrunk(stem(dtype), level=3)
    assert ratio < 0.45
    assert macs(after) <= 1.15 * macs(stem(dtype))
    assert_same_results(stem(dtype), after)


@pytest.mark.parametrize("seed", range(12))
def test_random_networks_shrink_within_the_limit_on_work(shrunk, seed):
    before = as_bytes(random_network(seed, TYPES[seed % 3]))
    after, ratio = shrunk(before, *ALL)
    assert ratio <= 1
    assert macs(after) <= 1.15 * macs(before)


@pytest.mark.parametrize(
    "step", ["border", "crop", "dilate", "residual", "scale", "spread", "stack"]
)
def test_stripes_pass_through(shrunk, step):
    m = Network(2, DType.INT8)
    x = m.transpose(m.input((1, 2, 60, 40), m.like()), (0, 2, 3, 1))
    model = m.model(m.pointwise(getattr(m, step)(m.pointwise(x, 32)), 1))
    assert shrunk(model, *ALL)[1] < 0.4


@pytest.mark.parametrize(("kind", "is_cut"), [("MAX_POOL_2D", True), ("AVERAGE_POOL_2D", False)])
def test_the_padding_of_a_pool_is_not_taken_for_zeros(shrunk, kind, is_cut):
    m = Sketch()
    x = m.conv(m.input((1, 40, 40, 1)), 32, 1)
    x = m.op(Kind[kind], x, filter_height=3, filter_width=3, padding="SAME")
    after, _ = shrunk(m.model(m.conv(x, 1, 1)), *ALL)
    assert (loads(after).op_counts()[kind] > 1) == is_cut


def test_stripes_start_after_a_tensor_that_a_signature_hands_out(shrunk):
    model = loads(stem())
    graph = model.main
    model.signatures = [Signature("run", graph, [], [("inner", graph.ops[0].output)])]
    ops = loads(shrunk(model, *ALL)[0]).main.ops
    assert [op.kind for op in ops[0].output.readers] == [Kind.CONV_2D, Kind.ADD]
    assert Kind.SLICE in [op.kind for op in ops]


def test_hybrid_layers_are_not_striped():
    m = Sketch()
    x = m.conv(m.input((1, 40, 40, 1)), 32, 1, storage="int8")
    assert_refuses(m.model(m.conv(x, 1, 1, storage="int8")), "run_in_stripes")


def test_stripes_need_the_level_and_their_operators():
    assert "SLICE" not in loads(rewritten(stem(), level=2, target="micro")).op_counts()
    avoiding = Settings(limits=Limits(avoided_ops=frozenset([Kind.SLICE])))
    assert_refuses(stem(), "run_in_stripes", settings=avoiding)


def test_stripes_pass_verification(tmp_path):
    (tmp_path / "in.tflite").write_bytes(stem())
    files = tmp_path / "in.tflite", tmp_path / "out.tflite"
    summary = tflopt(*files, "-O3", "--target", "micro", "--strict").output
    assert "run_in_stripes" in summary
    assert "\nverified" in summary


def test_a_budget_buys_no_more_recomputation_than_it_needs(shrunk):
    whole = planned_arena(loads(rewritten(stem(), level=2, target="micro")))
    spent = []
    for budget in (whole, whole * 2 // 3, whole * 2 // 5):
        after, _ = shrunk(stem(), level=3, settings=within(budget))
        assert planned_arena(loads(after)) <= budget
        spent.append(macs(after))
    assert macs(stem()) == spent[0] < spent[1] < spent[2]


def test_a_missed_budget_names_an_arena_that_can_be_had():
    with pytest.raises(ExpectationError, match="smallest arena reached") as raised:
        rewritten(stem(), level=3, target="micro", settings=within(1000))
    smallest = int(re.search(r"is ([\d,]+) bytes", str(raised.value))[1].replace(",", ""))
    after = rewritten(stem(), level=3, target="micro", settings=within(smallest))
    assert planned_arena(loads(after)) == smallest


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 --target micro", "-O3 --target cpu"])
def test_the_budget_holds_at_every_level_and_target(tmp_path, out, flags):
    (tmp_path / "stem.tflite").write_bytes(stem())
    arguments = tmp_path / "stem.tflite", out, *flags.split(), "--no-verify", "--max-arena"
    assert "try -O3 --target micro" in tflopt(*arguments, "80000", status=5).output
    assert not out.exists()
    tflopt(*arguments, "8000000")


def test_stripping_leaves_the_graph_and_its_plan(judges, tmp_path, out):
    model = loads(rewritten(stem(), level=3, target="micro"))
    graph = model.main
    model.signatures = [Signature("run", graph, [("x", *graph.inputs)], [("y", *graph.outputs)])]
    model.stored["description"] = "a stem"
    before = with_archive(with_metadata(as_bytes(model), "mine", b"text"), labels="cat")
    (tmp_path / "in.tflite").write_bytes(before)
    summary = tflopt(tmp_path / "in.tflite", out, "--pass", "strip_for_firmware").output
    assert "names, description, signatures, metadata, zip" in summary
    after, inputs = out.read_bytes(), seeded_inputs(before)
    assert [name for name, _ in describe(after)["metadata"]] == [PLAN.encode()]
    assert not any(text in after for text in (b"a stem", b"labels", b"conv_2d", b"run\0"))
    want, got = judges.micro(before, inputs), judges.micro(after, inputs)
    assert got.arena == want.arena
    np.testing.assert_array_equal(got.outputs, want.outputs)


def test_stripping_keeps_the_only_way_to_a_graph():
    model, second = branches(1), branches(1).main
    model.graphs.append(second)
    model.signatures = [Signature("second", second, [], [])]
    assert_refuses(model, "strip_for_firmware")


@needs_shared
def test_a_real_mobilenet_needs_a_third_of_its_arena(shrunk):
    content = (SHARED / "models/mobilenet_v2_pytorch_int8.tflite").read_bytes()
    after, ratio = shrunk(content, level=3)
    assert ratio < 1 / 3
    assert macs(after) <= 1.15 * macs(content)
