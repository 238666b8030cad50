import json
import os
import stat
import subprocess
import sys

import numpy as np
import pytest

from support import SHARED, assert_same_results
from support.command import tflopt, tflopt_process
from support.shared import needs_shared
from tflopt.formats import dumps, load
from tflopt.ir import Format, Kind
from tflopt.recipes import Sketch


def counts(path):
    return load(path).op_counts()


def test_the_default_pipeline_optimizes_verifies_and_says_so(source, out):
    result = tflopt(source, out)
    assert counts(out) == {"CONV_2D": 1, "TANH": 1}
    assert_same_results(source.read_bytes(), out.read_bytes())
    assert result.stdout == ""
    for said in ("fuse_activation_function", "operators: 5 -> 2", "bytes:", "\nverified"):
        assert said in result.stderr


def test_a_spelled_out_gelu_between_transposes_becomes_one_operator(source, out):
    m = Sketch()
    x = m.transpose(m.transpose(m.input((1, 4, 6)), (0, 2, 1)), (0, 2, 1))
    inner = m.mul(m.add(x, m.mul(m.mul(m.mul(x, x), x), 0.044715)), np.sqrt(2 / np.pi))
    y = m.mul(m.mul(x, 0.5), m.add(m.op(Kind.TANH, inner), 1))
    source.write_bytes(dumps(m.model(y), Format.TFLITE))
    tflopt(source, out, "--pass", "fuse_gelu", "--pass", "remove_redundant_transpose")
    assert counts(out) == {"GELU": 1}


@needs_shared
def test_a_real_model_gives_the_same_bytes_under_any_hash_seed(tmp_path):
    yolox = SHARED / "models/yolox_nano_nchw_fp16.tflite"
    results = [tmp_path / f"{seed}.tflite" for seed in "12"]
    for path in results:
        run = tflopt_process(yolox, path, env=os.environ | {"PYTHONHASHSEED": path.stem})
        assert (run.returncode, "\nverified" in run.stderr) == (0, True), run.stderr
    assert results[0].read_bytes() == results[1].read_bytes()
    assert counts(results[0]).total() < counts(yolox).total()


@pytest.mark.parametrize(
    ("args", "relus", "transposes"),
    [
        ("-O0", 1, 2),
        ("--pass remove_redundant_transpose", 1, 0),
        ("--remove_redundant_transpose --mute_warnings", 1, 0),
        ("--skip fuse_activation_function", 1, 0),
        ("-O1 --pass remove_redundant_transpose", 0, 0),
        ("--recipe one_O1", 0, 0),
        ("--legalize", 1, 2),
        ("--remove-redundant-transpose --no_verify --max_ops 3", 1, 0),
    ],
)
def test_options_select_the_passes(args, relus, transposes, source, out):
    tflopt(*args.split(), source, out)
    assert (counts(out)["RELU"], counts(out)["TRANSPOSE"]) == (relus, transposes)


def test_the_peers_nchw_conversion_comes_first(source, out, tmp_path):
    names = [
        "fold_cast",
        "nchw_to_nhwc_input_shape",
        "convert_nchw_to_nhwc",
        "resolve_customop_add",
    ]
    report = tmp_path / "report.json"
    for prefix, order in (("--", names[::-1]), ("--pass=", names)):
        tflopt(source, out, "--no-verify", "--report", report, *(prefix + name for name in names))
        assert json.loads(report.read_text())["options"]["passes"] == order


def test_naming_a_pass_switches_off_its_inverse(source, out):
    m = Sketch()
    source.write_bytes(dumps(m.model(m.op(Kind.HARD_SWISH, m.input((1, 8)))), Format.TFLITE))
    tflopt(source, out, "-O2", "--pass", "decompose_hardswish")
    assert counts(out)["HARD_SWISH"] == 0
    tflopt(source, out, "--decompose_hardswish", "--fuse_hardswish")
    assert counts(out) == {"HARD_SWISH": 1}


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ("--pass fuse_gelue", "did you mean 'fuse_gelu'"),
        ("--fold_cats", "did you mean 'fold_cast'"),
        ("--skip remove_nop", "did you mean 'remove_noop'"),
        ("--fuse_bcq", "Samsung's own runtime"),
        ("--sparsify_tensor weights", "Samsung's own runtime"),
        ("--target tpu", "no target 'tpu'"),
        ("--avoid-op GLU", "did you mean 'GELU'"),
        ("--expect TRANSPOSE", "not an expectation"),
        ("--max-size big", "300kB"),
        ("--input-shape 1,2", "NAME=1,224,224,3"),
        ("--report r.txt", ".json or .html"),
        ("-O7", "0<=x<=3"),
        ("--pass fuse_bcq", "Samsung's own runtime"),
        ("--only-io image", "none is named"),
        ("--nchw_to_nhwc_input_shape --only-io imag", "did you mean 'image'"),
        ("--input-shape image=1,8,8,3 --skip freeze_shapes", "which --skip switches off"),
        ("--rename image=a --rename image=b", "both as 'a' and as 'b'"),
        ("--recipes list.txt", "needs --recipe NAME"),
    ],
)
def test_wrong_usage_is_explained(args, said, source, out):
    assert said in tflopt(source, out, *args.split(), status=2).stderr
    assert not out.exists()


@pytest.mark.parametrize(
    ("met", "missed"),
    [
        ("--max-size 2kB", "--max-size 0.5KiB"),
        ("--max-ops 2", "--max-ops 1"),
        ("--expect TRANSPOSE=0 --expect conv_2d<=1", "--expect TANH=0"),
    ],
)
def test_a_missed_budget_writes_no_model(met, missed, source, out):
    tflopt(source, out, *missed.split(), status=5)
    assert not out.exists()
    tflopt(source, out, *met.split())
    assert out.exists()


@pytest.mark.parametrize(("name", "identifier"), [("a.circle", b"CIR0"), ("a.bin", b"TFL3")])
def test_the_suffix_picks_the_format_and_the_bytes_tell_it(name, identifier, source, out):
    between = out.with_name(name)
    tflopt(source, between, "-O0")
    assert between.read_bytes()[4:8] == identifier
    tflopt(between.rename(out.with_name("misnamed.tflite")), out, "-O0")
    assert out.read_bytes() == source.read_bytes()


def test_in_may_be_out_through_a_link_and_keeps_its_mode(source, out):
    source.chmod(0o640)
    out.symlink_to(source)
    tflopt(source, out)
    assert out.is_symlink()
    assert (counts(source).total(), stat.S_IMODE(source.stat().st_mode)) == (2, 0o640)


def test_a_folder_is_no_out(source):
    assert "names a folder" in tflopt(source, f"{source.parent}/new/", status=2).stderr


def test_a_mistyped_command_is_not_taken_for_a_model(source, monkeypatch):
    monkeypatch.chdir(source.parent)
    assert "did you mean 'inspect'" in tflopt("inspct", source, status=2).stderr
    tflopt(source.rename("inspct"), "verify", "-O0", "--no-verify")
    tflopt("--", "verify", "again")
    assert counts(source.with_name("again")).total() == 2


def test_a_path_that_is_no_utf8_is_verified_in_full(source):
    odd = source.rename(source.with_name(os.fsdecode(b"caf\xe9.tflite")))
    assert "regions, 1 output" in tflopt(odd, odd).stderr


@pytest.mark.parametrize(
    ("skip", "said"),
    [
        ("fold_cast", "has no effect: none of its rules was selected"),
        ("fuse_add_with_conv", "also switches off rules of fuse_batchnorm_with_conv"),
        ("remove_redundant_transpose", None),
    ],
)
def test_a_skip_that_does_less_or_more_than_its_name_is_noted(skip, said, source, out):
    lines = tflopt(source, out, "--skip", skip, "--no-verify").stderr.splitlines()
    notes = [line for line in lines if "--skip" in line]
    assert notes == ([f"note: --skip {skip} {said}"] if said else [])


def test_passes_are_listed():
    entries = {entry["name"]: entry for entry in json.loads(tflopt("passes", "--json").stdout)}
    assert entries["remove_noop"]["effect"] == "exact"
    assert entries["remove_fakequant"]["effect"] == "lossy"
    assert all(entry["summary"] for entry in entries.values())
    assert len(tflopt("passes").stdout.splitlines()) == len(entries)


def test_help_is_grouped_and_loads_no_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "tflopt", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(title in run.stdout for title in ("Examples:", "Fit a device:", "--max-arena"))
    assert "click" in run.stderr
    assert not any(name in run.stderr for name in ("numpy", "schema", "networkx"))


@pytest.mark.parametrize("words", ["tflopt a b --pass fuse_ge", "tflopt --skip fuse_ge"])
def test_the_shell_completes_pass_names(words):
    asked = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    run = tflopt_process(env=os.environ | asked | {"_TFLOPT_COMPLETE": "bash_complete"})
    assert "plain,fuse_gelu" in run.stdout.splitlines()


def test_an_unchanged_model_that_cannot_run_says_why_it_is_verified(source, out):
    m = Sketch()
    source.write_bytes(dumps(m.model(m.custom("Mine", m.input((1, 4)))), Format.TFLITE))
    assert "the same operators and weights" in tflopt(source, out).stderr
