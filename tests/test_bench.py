"""tflopt bench and the benchmark built on it. No test depends on how long anything takes."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from tflopt.cli.main import cli
from tflopt.formats import dumps
from tflopt.ir import Format, Kind
from tflopt.recipes import Sketch


def write(path, middle=Kind.SIGN):
    m = Sketch()
    x = m.conv(m.input((-1, 8, 8, 4)), 4, storage="half")
    x = m.custom(middle, x)[0] if middle == "Unknown" else m.op(middle, x)
    path.write_bytes(dumps(m.model(m.op(Kind.TANH, x)), Format(path.suffix[1:])))
    return str(path)


def bench(*arguments):
    return CliRunner().invoke(cli, ["bench", "--seconds", "0", *arguments])


def test_it_names_what_falls_back_in_both_formats(tmp_path):
    paths = write(tmp_path / "a.tflite"), write(tmp_path / "b.circle", Kind.ABS)
    first, second = json.loads(bench(*paths, "--json", "--threads", "2").stdout)
    assert (first["partitions"], first["fallbacks"]) == (2, {"SIGN": 1})
    assert (second["partitions"], second["fallbacks"]) == (1, {})
    assert second["speed_up"] == pytest.approx(first["latency_ms"] / second["latency_ms"])


def test_the_profile_has_each_operator_but_not_the_decoding_of_weights(tmp_path):
    (entry,) = json.loads(bench(write(tmp_path / "a.tflite"), "--json", "--profile").stdout)
    found = [(op["operator"], op["falls_back"], op["shape"]) for op in entry["profile"]]
    shape = [1, 6, 6, 4]
    assert found == [("CONV_2D", False, shape), ("SIGN", True, shape), ("TANH", False, shape)]


def test_the_text_marks_what_falls_back(tmp_path):
    text = bench(write(tmp_path / "a.tflite"), "--profile").stdout
    assert "1 SIGN\n" in text
    assert "\nSIGN* " in text


def test_it_names_the_model_that_does_not_run(tmp_path):
    result = bench(write(tmp_path / "good.tflite"), write(tmp_path / "bad.tflite", "Unknown"))
    assert result.exit_code == 3
    assert "bad.tflite" in result.stderr
    assert "good.tflite" not in result.stderr


def test_inputs_too_large_to_make_are_refused(tmp_path):
    m, path = Sketch(), tmp_path / "huge.tflite"
    path.write_bytes(dumps(m.model(m.op(Kind.ABS, m.input((1 << 15, 1 << 15)))), Format.TFLITE))
    result = bench(str(path))
    assert result.exit_code == 3
    assert "inputs are over the limit" in result.stderr


def test_the_benchmark_writes_its_table_and_its_chart(tmp_path):
    write(tmp_path / "a&b.tflite")
    script = Path(__file__).parents[1] / "benchmarks" / "speed.py"
    options = ["--out", tmp_path, "--seconds", "0", "--levels", "3", "--no-verify"]
    subprocess.run([sys.executable, script, tmp_path, *options], check=True, capture_output=True)
    (row,) = json.loads((tmp_path / "speed.json").read_text())
    gain = row["tools"]["tflopt -O3"]["speed_up"]["1"]
    assert f"| tflopt -O3 | 1 of 1 | 1 | {gain:.2f}x |" in (tmp_path / "speed.md").read_text()
    assert "a&b" in ElementTree.parse(tmp_path / "speed.svg").getroot().itertext()
