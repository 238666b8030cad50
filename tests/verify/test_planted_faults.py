"""One wrong layer in the middle of a real network."""

import re

import pytest

from support.faults import CULPRIT, FAULTS, scaled_by, verify_edits
from support.shared import SHARED, needs_shared
from tflopt.errors import ModelsDifferError
from tflopt.formats import load
from tflopt.ir import Kind
from tflopt.rewrite import Effect

pytestmark = needs_shared

NETWORKS = [
    "deeplabv3_dm05_uint8",
    "movenet_lightning_int8",
    "enet_flex_dynrange",
    "mp_face_landmark_attention_custom",
    "mlperf_resnet8_f32",
]


def middle_layer(model):
    layers = [
        op
        for op in model.main.ops
        if op.kind in (Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D)
        if (op.options["padding"], op.options["stride_h"]) == ("SAME", 1)
        if op.inputs[1].shape[1:3] == (3, 3)
    ]
    return layers[len(layers) // 2]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)
@pytest.mark.parametrize("name", NETWORKS)
def test_the_failure_names_the_tensor_and_the_pass(name, fault, tmp_path):
    path = SHARED / "models" / f"{name}.tflite"
    tensor = re.escape(middle_layer(load(path)).output.name)
    with pytest.raises(ModelsDifferError, match=f"tensor '{tensor}' differs.*--skip {CULPRIT}$"):
        verify_edits(path, tmp_path, (CULPRIT, Effect.ROUNDING, middle_layer, fault))


@pytest.mark.parametrize("name", NETWORKS)
def test_two_files_are_matched_by_name(name, tmp_path):
    path = SHARED / "models" / f"{name}.tflite"
    tensor = re.escape(middle_layer(load(path)).output.name)
    edit = CULPRIT, Effect.ROUNDING, middle_layer, scaled_by(1.05)
    with pytest.raises(ModelsDifferError, match=f"tensor '{tensor}' differs"):
        verify_edits(path, tmp_path, edit, by_name=True)


@pytest.mark.parametrize("shares", [(0.2,), (0.2, 0.7)])
@pytest.mark.parametrize("name", ["mlperf_vww_int8", "movenet_lightning_int8"])
def test_in_two_files_neither_a_second_fault_nor_dull_outputs_hide_one(name, shares, tmp_path):
    def layer_at(share):
        def choose(model):
            layers = [op for op in model.main.ops if op.kind is Kind.CONV_2D]
            return layers[int(len(layers) * share)]

        return choose

    edits = [(CULPRIT, Effect.ROUNDING, layer_at(share), scaled_by(1.05)) for share in shares]
    with pytest.raises(ModelsDifferError):
        verify_edits(SHARED / "models" / f"{name}.tflite", tmp_path, *edits, by_name=True)
