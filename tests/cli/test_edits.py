import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from support import SHARED, run_model
from support.command import tflopt
from support.oracle import seeded_inputs
from support.samples import wasteful_bytes, with_archive, with_metadata
from support.shared import needs_shared
from tflopt.formats import dumps, load
from tflopt.ir import Format, Kind
from tflopt.recipes import Sketch


def signatures(path):
    return Interpreter(str(path)).get_signature_list()


def test_the_halves_of_a_cut_make_the_whole(source, tmp_path):
    head, tail = tmp_path / "head.tflite", tmp_path / "tail.tflite"
    tflopt(source, head, "--output-tensor", "conv")
    tflopt(source, tail, "--input-tensor", "conv")
    inputs = seeded_inputs(wasteful_bytes())
    chained = run_model(tail.read_bytes(), run_model(head.read_bytes(), inputs))
    np.testing.assert_allclose(chained, run_model(wasteful_bytes(), inputs), atol=1e-6)
    assert signatures(head) == {"serve": {"inputs": ["image"], "outputs": ["conv"]}}
    assert signatures(tail) == {"serve": {"inputs": ["conv"], "outputs": ["map"]}}


def test_a_cut_removes_custom_post_processing(source, out):
    m = Sketch()
    scores = m.op(Kind.NEG, m.input((1, 4)))
    scores.name = "scores"
    source.write_bytes(
        dumps(m.model(m.custom("PostProcess", scores, m.input((2,)))), Format.TFLITE)
    )
    tflopt(source, out, "--change_outputs", "scores")
    assert (load(out).op_counts(), len(load(out).main.inputs)) == ({"NEG": 1}, 1)


@needs_shared
def test_a_cut_keeps_the_state_that_its_outputs_read(out):
    path = SHARED / "models/microwakeword_v2_int8.tflite"
    middle = [op.output for op in load(path).main.ops if op.kind is Kind.CONV_2D][1]
    tflopt(path, out, "--output-tensor", middle.name)
    whole = Interpreter(str(path), experimental_preserve_all_tensors=True)
    part = Interpreter(str(out))
    whole.allocate_tensors(), part.allocate_tensors()
    for seed in range(4):
        for interpreter in (whole, part):
            (value,) = seeded_inputs(path.read_bytes(), seed=seed)
            interpreter.set_tensor(interpreter.get_input_details()[0]["index"], value)
            interpreter.invoke()
        got = part.get_tensor(part.get_output_details()[0]["index"])
        np.testing.assert_array_equal(got, whole.get_tensor(middle.origin.tensor))
    assert load(out).op_counts()["CONV_2D"] == 2


@pytest.mark.parametrize(
    ("args", "is_kept"), [("--rename image=a", 1), ("--output-tensor conv", 0)]
)
def test_a_description_of_the_interface_is_dropped_once_wrong(args, is_kept, source, out):
    described = with_metadata(wasteful_bytes(), "TFLITE_METADATA", b"x")
    source.write_bytes(with_archive(described, labels="cat"))
    said = tflopt(source, out, *args.split()).stderr
    assert (len(load(out).metadata), "TFLITE_METADATA" not in said) == (is_kept, is_kept)
    assert load(out).archive.namelist() == ["labels"]


def test_a_description_of_the_interface_is_named_when_a_pass_outdates_it(source, out):
    source.write_bytes(with_metadata(wasteful_bytes(), "TFLITE_METADATA", b"x"))
    assert "'TFLITE_METADATA' was kept" in tflopt(source, out, "--nchw_to_nhwc_input_shape").stderr
    assert "TFLITE_METADATA" not in tflopt(source, out).stderr


@needs_shared
def test_a_given_shape_holds_beside_only_io(out):
    options = "--input-shape input_1=1,16,16,3 --only-io Identity --nchw_to_nhwc_output_shape"
    tflopt(SHARED / "models/dilated_conv_dynamic.tflite", out, *options.split())
    assert load(out).main.inputs[0].shape == (1, 16, 16, 3)


@needs_shared
def test_a_size_that_no_file_can_hold(out):
    path, shape = SHARED / "models/dilated_conv_dynamic.tflite", f"input_1=1,{2**31},9,3"
    said = tflopt(path, out, "-O0", "--input-shape", shape, status=3).stderr
    assert "2,147,483,648, which no file can hold" in said


@needs_shared
def test_a_cut_in_another_signature_is_explained(out):
    path = SHARED / "models/shared_weights_multisig.tflite"
    said = tflopt(path, out, "--output-tensor", "sig2_result", status=2).stderr
    assert "add --signature sig2" in said


def test_an_interface_pass_that_changes_nothing_says_so(source, out):
    said = tflopt(source, out, "--io_to_int8", "--nchw_to_nhwc_input_shape", "--no-verify").stderr
    (note,) = (line for line in said.splitlines() if "changed nothing" in line)
    assert note.startswith("note: io_to_int8 changed nothing; 'x0': the graph does not quantize")


def test_renaming_reaches_tensors_and_signatures(source, out):
    tflopt(source, out, "--rename", "image=y0", "--rename", "y0=image")
    assert signatures(out) == {"serve": {"inputs": ["y0"], "outputs": ["image"]}}
    assert [t.name for t in load(out).main.inputs + load(out).main.outputs] == ["y0", "image"]


@needs_shared
def test_one_signature_is_kept(out):
    path = SHARED / "models/lyra_quantizer_multisig.tflite"
    key = next(entry.key for entry in load(path).signatures if entry.graph.name != "main")
    tflopt(path, out, "--signature", key)
    assert (signatures(out), len(load(out).graphs)) == ({key: signatures(path)[key]}, 1)
    inputs = dict(zip(signatures(out)[key]["inputs"], seeded_inputs(out.read_bytes()), strict=True))
    want, got = (Interpreter(str(p)).get_signature_runner(key)(**inputs) for p in (path, out))
    for name in want:
        np.testing.assert_allclose(got[name], want[name], atol=1e-5)


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ("--output-tensor cnv", "did you mean 'conv'"),
        ("--input-tensor back --output-tensor conv", "do not depend on 'back'"),
        ("--signature train", "it has 'serve'"),
        ("--rename conv=a", "no input or output 'conv'"),
        ("--rename image=a --rename x0=b", "renamed both to 'a' and to 'b'"),
        ("--rename image=conv", "two tensors would be called 'conv'"),
    ],
)
def test_an_edit_that_does_not_fit_is_explained(args, said, source, out):
    assert said in tflopt(source, out, *args.split(), status=2).stderr
