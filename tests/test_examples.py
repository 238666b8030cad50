"""The examples, through the installed command."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from support import assert_same_results, run_model
from support.command import tflopt_process
from tflopt.formats import dumps, load
from tflopt.ir import Format, Kind
from tflopt.recipes import Sketch

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_release_script_ships_the_example_model(tmp_path):
    model, dist = tmp_path / "net.tflite", tmp_path / "dist"
    subprocess.run([sys.executable, EXAMPLES / "make_model.py", model], check=True)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(
        [EXAMPLES / "release.sh", model, dist], check=True, env=os.environ | {"PATH": path}
    )
    assert json.loads((dist / "net.json").read_text())["after"]["operator_counts"]["TRANSPOSE"] == 1
    for name in ("net.tflite", "net.cpu.tflite", "net.gpu.tflite"):
        assert_same_results(model.read_bytes(), (dist / name).read_bytes())


def test_the_plugin_runs_from_a_file_and_from_an_entry_point(source, out, tmp_path):
    m = Sketch()
    source.write_bytes(
        dumps(m.model(m.op(Kind.SOFTMAX, m.dense(m.input((1, 4)), 5))), Format.TFLITE)
    )
    package = tmp_path / "site/mine-1.0.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[tflopt.passes]\nmine = plugin\n")
    paths = [str(package.parent), str(EXAMPLES), *sys.path]
    installed = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}

    for args, env in ((["--plugin", EXAMPLES / "plugin.py"], None), ([], installed)):
        run = tflopt_process(source, out, "--pass", "drop_final_softmax", *args, env=env)
        assert "(lossy)" in run.stderr
        assert load(out).op_counts() == {"FULLY_CONNECTED": 1}
        scores = [run_model(p.read_bytes(), [np.ones((1, 4), np.float32)]) for p in (source, out)]
        assert np.argmax(scores[0]) == np.argmax(scores[1])
        out.unlink()


def test_a_broken_plugin_is_named(source, out, tmp_path):
    (tmp_path / "broken.py").write_text("import nowhere")
    run = tflopt_process(source, out, "--plugin", tmp_path / "broken.py")
    assert (run.returncode, "broken.py failed: ModuleNotFoundError" in run.stderr) == (2, True)
