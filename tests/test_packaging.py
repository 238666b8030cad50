"""What users install runs the main job, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "-q"]


def wheel(folder):
    subprocess.run([*PIP, "wheel", "--no-deps", "-w", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_install_runs_the_main_job(package, source, out, tmp_path):
    site = tmp_path / "site"
    subprocess.run([*PIP, "install", "--no-deps", "--target", site, package(tmp_path)], check=True)
    env = os.environ | {"PYTHONPATH": str(site), "PYTHONVERBOSE": "1"}
    command = [site / "bin/tflopt", source, out, "--report", "report.html"]
    run = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
    assert "operators: 5 -> 2" in run.stderr
    assert str(site / "tflopt") in run.stderr
    assert str(ROOT / "src/tflopt") not in run.stderr
    assert (tmp_path / "report.html").exists()
