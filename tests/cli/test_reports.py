import hashlib
import json
import re
from html.parser import HTMLParser
from pathlib import Path

from support import assert_same_results
from support.command import tflopt
from support.samples import wasteful_model
from tflopt.formats import dumps, load
from tflopt.ir import Format, Kind
from tflopt.recipes import Sketch, int8

NASTY = '<script>alert("x")</script>\\N&amp;\x1b[31m\n'
SCHEMA = Path(__file__).parents[2] / "docs/reports.md"


def test_the_json_report_has_the_right_figures(source, tmp_path):
    digest = hashlib.sha256(source.read_bytes()).hexdigest()
    path = tmp_path / "report.json"
    tflopt(source, source, "--report", path, "--expect", "TRANSPOSE=0")
    report = json.loads(path.read_text())
    before, after = report["before"], report["after"]
    assert before["sha256"] == digest
    assert after["sha256"] == hashlib.sha256(source.read_bytes()).hexdigest()
    assert (before["operators"], after["operator_counts"]) == (5, {"CONV_2D": 1, "TANH": 1})
    assert before["multiply_accumulates"] == after["multiply_accumulates"] == 6 * 6 * 4 * 3 * 3 * 3
    assert after["memory_over_time"] == [4 * (8 * 8 * 3 + 6 * 6 * 4), 4 * 2 * 6 * 6 * 4]
    assert sum(p["operators_removed"] - p["operators_added"] for p in report["passes"]) == 3
    assert report["options"]["expect"] == ["TRANSPOSE=0"]
    assert report["verdict"]["summary"].startswith("verified")

    documented = set(re.findall(r"`(\w+)`", SCHEMA.read_text()))
    parts = (report, before, report["passes"][0], report["verdict"], before["inputs"][0])
    assert {key for part in parts for key in part} <= documented


def write_nasty_model(path):
    m = Sketch()
    x = m.input((1, 2, 3, 4))
    x.name = NASTY
    model = m.model(m.op(Kind.NEG, m.custom(NASTY, m.copy(x))[0]))
    model.metadata = [(NASTY, b"")]
    path.write_bytes(dumps(model, Format.TFLITE))


def test_names_stay_text_in_html_dot_and_the_terminal(source, out, tmp_path):
    write_nasty_model(source)
    page, graphs = tmp_path / "report.html", tmp_path / "graphs"
    options = ["--report", page, "--dump-graphs", graphs, "--nchw_to_nhwc_input_shape"]
    said = tflopt(source, out, *options).stderr + tflopt("inspect", source).stdout
    assert "\\x1b[31m\\n" in said
    assert "\x1b" not in said

    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(page.read_text())
    assert "svg" in tags
    assert not {"script", "link", "img"} & set(tags)
    assert NASTY in texts

    dot = (graphs / "000-loaded.dot").read_text()
    assert r"alert(\"x\")</script>\\N&amp;amp;\\x1b[31m\\n" in dot
    assert "script" not in re.sub(r'"(\\.|[^"\\])*"', "", dot)


def test_graphs_are_dumped_around_each_pass_and_change_nothing(source, out, tmp_path):
    tflopt(source, out)
    plain = out.read_bytes()
    tflopt(source, out, "--dump-graphs", tmp_path / "graphs")
    models = sorted((tmp_path / "graphs").glob("*.tflite"))
    names = ["000-loaded", "001-fuse_activation_function", "002-remove_redundant_transpose"]
    assert [path.stem for path in models] == names
    assert [load(path).op_counts().total() for path in models] == [5, 4, 2]
    assert "CONV_2D + RELU" in models[1].with_suffix(".dot").read_text()
    assert_same_results(source.read_bytes(), models[1].read_bytes())
    assert out.read_bytes() == plain == models[-1].read_bytes()


def test_dumps_replace_those_of_an_earlier_run_and_nothing_else(source, out, tmp_path):
    folder = tmp_path / "graphs"
    tflopt(source, out, "--dump-graphs", folder, "--no-verify")
    tflopt(folder / "000-loaded.tflite", out, "--dump-graphs", folder, status=2)
    for name in ("007-mine.dot", "007-mine.tflite"):
        (folder / name).write_text("digraph {}")
    tflopt(source, out, "--dump-graphs", folder, "--no-verify", "-O0")
    assert sorted(path.stem for path in folder.iterdir()) == ["000-loaded"] * 2 + ["007-mine"] * 2


def test_a_scale_that_is_no_number_is_null(source, out, tmp_path):
    m = Sketch()
    x = m.input((1, 4))
    x.dtype, x.quant = int8(float("inf"))
    source.write_bytes(dumps(m.model(m.op(Kind.DEQUANTIZE, x)), Format.TFLITE))
    tflopt(source, out, "-O0", "--no-verify", "--report", tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_text())["after"]["inputs"][0]["scale"] is None


def test_inspect_lists_the_interface_and_exactly_the_passes_that_apply(source, out):
    found = json.loads(tflopt("inspect", source, "--json").stdout)
    assert found["operator_counts"] == wasteful_model().op_counts()
    assert found["signatures"][0]["inputs"]["image"]["shape"] == [1, 8, 8, 3]
    assert found["largest_tensors"][0]["bytes"] == 4 * 8 * 8 * 3
    listed = {entry["name"] for entry in found["applicable_passes"]}
    assert {"fuse_activation_function", "remove_redundant_transpose"} <= listed
    for entry in json.loads(tflopt("passes", "--json").stdout):
        said = tflopt(source, out, "--no-verify", "--pass", entry["name"]).stderr
        assert (" rewrite" in said) == (entry["name"] in listed), entry["name"]


def test_inspect_and_strict_name_what_a_target_refuses(source, out):
    m = Sketch()
    source.write_bytes(dumps(m.model(m.custom("Mine", m.input((1, 4)))), Format.TFLITE))
    assert "1 CUSTOM(Mine)" in tflopt("inspect", source, "--target", "gpu").stdout
    assert "refuses 1 CUSTOM(Mine)" in tflopt(source, out, "--target", "gpu").stderr
    tflopt(source, out, "--target", "gpu", "--strict", status=5)
