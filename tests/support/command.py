"""Runs the command line, in this process or as a process of its own."""

import subprocess
import sys

from click.testing import CliRunner

from tflopt.cli.main import cli

COMMAND = [sys.executable, "-m", "tflopt"]


def tflopt(*args, status=0):
    result = CliRunner().invoke(cli, [str(arg) for arg in args], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def tflopt_process(*args, **settings):
    command = [*COMMAND, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **settings)
