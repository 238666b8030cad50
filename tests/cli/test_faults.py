"""Whatever goes wrong, IN and the old OUT survive, and no file or process is left."""

import errno
import os
import pty
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.command import COMMAND, tflopt, tflopt_process
from support.samples import wasteful_bytes
from tflopt.runtime.child import Child, RunError

# A plugin that stops in the middle of writing, and tells the test so.
STALLING = """
import sys, time
from tflopt.formats import pack

def stall(self, file):
    file.flush()
    print("writing", flush=True)
    time.sleep({seconds})
    original(self, file)

original, pack.Tail.write = pack.Tail.write, stall
"""

# A plugin that sends the runtime something else in place of each model.
FAILING_RUNTIME = """
import os, time
from tflopt.runtime.child import Child

def call(self, *args):
    print(self.start().pid, flush=True)
    self.time_limit = {seconds}
    return original(self, {instead})

original, Child.call = Child.call, call
"""


@pytest.fixture
def untouched(source, out):
    out.write_bytes(b"the old result")
    yield
    assert sorted(out.parent.iterdir()) == [source, out]
    assert (source.read_bytes(), out.read_bytes()) == (wasteful_bytes(), b"the old result")


@pytest.fixture
def plugin(tmp_path_factory):
    return tmp_path_factory.mktemp("plugin") / "plugin.py"


def test_a_disk_that_takes_no_more(source, out, untouched):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    run = tflopt_process(source, out, preexec_fn=limit_file_size)
    assert (run.returncode, run.stderr) == (1, f"tflopt: cannot write {out}: File too large\n")


def test_a_disk_that_is_found_full_only_at_the_end(source, out, untouched, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    assert "No space left" in tflopt(source, out, "--no-verify", status=1).stderr


def test_a_temporary_folder_that_takes_no_more(source, out, untouched, plugin):
    plugin.write_text(
        "import resource\n"
        "from tflopt import verify\n"
        "def limited(*args, original=verify.verify):\n"
        "    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
        "    return original(*args)\n"
        "verify.verify = limited\n"
    )
    environment = os.environ | {"TMPDIR": str(out.parent)}
    run = tflopt_process(source, out, "--plugin", plugin, env=environment)
    assert run.returncode == 1
    assert run.stderr.endswith("to verify: File too large\n")


def test_a_read_only_folder(source, out, untouched):
    # Root ignores modes unless it gives up that right.
    drop_rights = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    out.parent.chmod(0o555)
    run = subprocess.run([*drop_rights, *COMMAND, source, out], capture_output=True, text=True)
    out.parent.chmod(0o755)
    assert (run.returncode, run.stderr) == (1, f"tflopt: cannot write {out}: Permission denied\n")


@pytest.mark.parametrize("name", ["missing/out.tflite", "."])
def test_a_place_that_cannot_hold_a_file(name, source, untouched):
    assert "cannot write" in tflopt(source, source.parent / name, status=1).stderr


def test_a_report_that_cannot_be_written(source, out, untouched):
    tflopt(source, out, "--report", out.parent / "missing/report.json", status=1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_while_writing(number, source, out, untouched, plugin):
    plugin.write_text(STALLING.format(seconds=60))
    command = [*COMMAND, source, out, "--plugin", plugin]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        assert process.stdout.readline() == "writing\n"
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        assert len(list(out.parent.iterdir())) == 3
        process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + number
    assert children
    assert not any(Path("/proc", pid).exists() for pid in children)


@pytest.mark.parametrize(
    ("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)]
)
def test_a_signal_while_the_runtime_hangs(send, number, source, out, untouched, plugin):
    plugin.write_text(FAILING_RUNTIME.format(seconds=60, instead="time.sleep, 60"))
    command = [*COMMAND, source, out, "--plugin", plugin]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = os.environ | {"TMPDIR": str(out.parent)}
    with subprocess.Popen(command, start_new_session=True, env=environment, **pipes) as process:
        runtime = int(process.stdout.readline())
        send(process.pid, number)
        assert process.communicate(timeout=30)[1] == b""
    assert process.returncode == 128 + number
    assert not Path("/proc", str(runtime)).exists()


@pytest.mark.parametrize(
    ("instead", "said"), [("os.abort", "crashed"), ("time.sleep, 60", "took over")]
)
def test_a_runtime_that_fails_on_everything(instead, said, source, out, untouched, plugin):
    plugin.write_text(FAILING_RUNTIME.format(seconds=0.1, instead=instead))
    environment = os.environ | {"TMPDIR": str(out.parent)}
    run = tflopt_process(source, out, "--plugin", plugin, "--strict", env=environment)
    assert run.returncode == 4
    assert said in run.stderr
    assert not any(Path("/proc", pid).exists() for pid in run.stdout.split())


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_the_job_is_done_although_nobody_can_read_the_summary(redirection, source, out):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, source, out, "--no-verify"]
    assert (subprocess.run(command).returncode, out.exists()) == (0, True)


def test_data_that_cannot_be_written():
    with Path("/dev/full").open("w") as full:
        run = subprocess.run([*COMMAND, "passes"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert run.returncode == 1
    assert run.stderr == "tflopt: cannot write to stdout: No space left on device\n"


@pytest.mark.parametrize(
    ("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)]
)
def test_a_signal_stops_parallel_recipes(send, number, source, plugin):
    plugin.write_text(STALLING.format(seconds=60))
    listing, kept = source.with_name("recipes.txt"), source.with_name("kept")
    listing.write_text("Add(in) Add(in.tflite) Add(./in)")
    command = [*COMMAND, "recipes", listing, "--out", kept, "--jobs", "2", "--plugin", plugin]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        assert process.stdout.read(16).count("writing") == 2
        send(process.pid, number)
        assert process.communicate(timeout=30) == ("", "")
    assert (process.returncode, list(kept.iterdir())) == (128 + number, [])


def test_a_wrong_rewrite(source, out, untouched, plugin):
    plugin.write_text(
        "from tflopt.ir import Kind\n"
        "from tflopt.rewrite import declare, rule\n"
        "declare('drop_relu', 'Is wrong.')\n"
        "rule('drop_relu', on=Kind.RELU)(lambda op, b: op.input)\n"
    )
    run = tflopt_process(source, out, "--plugin", plugin, "--pass", "drop_relu")
    assert run.returncode == 4
    assert "--skip drop_relu" in run.stderr


@pytest.mark.parametrize(
    ("call", "said"), [((os.abort,), "crashed"), ((time.sleep, 60), "took over 0.2 s")]
)
def test_the_child_may_crash_or_hang_and_is_replaced(call, said):
    with Child(time_limit=0.2) as child:
        with pytest.raises(RunError, match=said):
            child.call(*call)
        pid = child.call(os.getpid)
    assert not Path("/proc", str(pid)).exists()


def test_long_work_shows_progress_on_a_terminal_only(source, out, plugin):
    plugin.write_text(STALLING.format(seconds=1.5))
    args = [source, out, "--plugin", plugin, "--no-verify"]
    assert "\x1b" not in tflopt_process(*args).stderr
    screen, terminal = pty.openpty()
    subprocess.run([*COMMAND, *args], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen), os.close(terminal)
    assert "-] writing" in shown
