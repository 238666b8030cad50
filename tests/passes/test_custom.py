import numpy as np
import pytest

from support import SHARED, assert_refuses, rewritten, run_model
from support.oracle import seeded_inputs
from support.shared import needs_shared
from tflopt.formats import loads
from tflopt.ir import DType, Tensor
from tflopt.recipes import Sketch


def test_a_broadcast_that_the_other_operand_does_not_imply_stays():
    m = Sketch()
    result = Tensor("", DType.FLOAT32, (2, 3))
    (spread,) = m.custom("BroadcastTo", m.input((3,)), [2, 3], results=[result])
    model = m.model(m.custom("AddV2", spread, m.input((3,))))
    content = rewritten(model, "resolve_customop_add", "resolve_former_customop")
    x, y = seeded_inputs(content)
    np.testing.assert_array_equal(run_model(content, [x, y])[0], [x + y] * 2)


def test_add_v2_of_constants_folds_without_losing_int64_digits():
    m = Sketch()
    model = m.model(m.custom("AddV2", np.int64([2**60, 5]), np.int64([1])))
    assert run_model(rewritten(model, "fold_add_v2"), [])[0].tolist() == [2**60 + 1, 6]


def test_an_applications_own_operator_is_not_taken_for_tensorflows():
    m = Sketch()
    assert_refuses(m.model(m.custom("Sin", m.input((2,)))), "resolve_custom_ops")


@pytest.mark.parametrize("options", [b"\x01", b"\xff" * 9, b"\x01a\x00\x01\x03\x14\x02\x28\x01"])
@pytest.mark.parametrize("code", ["FlexMul", "MatMul", "MaxPoolWithArgmax"])
def test_unreadable_options_leave_the_operator_alone(code, options):
    m = Sketch()
    model = m.model(m.custom(code, m.input((2, 2)), m.input((2, 2)), options=options))
    assert_refuses(model, "resolve_custom_ops")


@needs_shared
def test_a_network_with_no_stored_shapes_after_its_flex_operators_runs():
    content = rewritten(
        (SHARED / "models/enet_flex_dynrange.tflite").read_bytes(), "resolve_flex_ops"
    )
    assert not any(op.custom_code for op in loads(content).ops)
    for result in run_model(content, seeded_inputs(content)):
        assert result.shape[:3] == (1, 360, 480)
        assert np.isfinite(result).all()
