"""Real processes: each script runs in a fresh interpreter, with no `__main__` guard."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses fork and POSIX signals")

PRELUDE = """
import multiprocessing, os, signal, sys, threading, time
import numpy as np
import pesq as package
from ffas_fast.audio.pesq import pesq
from ffas_fast.audio.pesq_workers import run_in_worker

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell ignores it in background jobs
clean = np.random.default_rng(0).normal(size=8000) * (np.arange(8000) < 4000)
noisy = clean + np.random.default_rng(1).normal(0, 0.1, 8000)
expected = package.pesq(8000, clean, noisy, "nb")

def check(*_):
    assert pesq([clean] * 3, [noisy] * 3, 8000, threads=2).tolist() == [expected] * 3
"""


@pytest.fixture
def run(tmp_path):
    def run(body, *, status=0, from_file=True):
        source = PRELUDE + body + '\nprint("done")'
        script = tmp_path / "script.py"
        script.write_text(source)
        # Workers inherit stderr, so this returns only when all of them have exited.
        result = subprocess.run(
            [sys.executable, "-W", "ignore::DeprecationWarning", *([script] if from_file else ["-c", source])],
            env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])},
            capture_output=True,
            text=True,
            timeout=120,
            start_new_session=True,
        )
        assert result.returncode == status, result.stderr
        if status == 0:
            assert (result.stdout, result.stderr) == ("done\n", "")

    return run


@pytest.mark.parametrize("from_file", [True, False], ids=["script", "no file, as in a notebook"])
def test_workers_are_reused_and_neither_import_numba_nor_print(run, from_file):
    body = """
assert os.getpid() != run_in_worker(os.getpid) == run_in_worker(os.getpid)
check()
assert not {"numba", "scipy", "torch"} & run_in_worker(eval, "set(__import__('sys').modules)")
"""
    run(body, from_file=from_file)


def test_a_crash_fails_only_its_item(run, tmp_path):
    (tmp_path / "crashing.py").write_text("""
import os, signal
from pesq import pesq as original
def on_short_audio(rate, reference, *rest):
    if len(reference) < 8000:
        os.kill(os.getpid(), signal.SIGSEGV)
    return original(rate, reference, *rest)
""")
    run("""
import crashing
package.pesq = crashing.on_short_audio
scores = pesq([clean, clean[1:], clean], [noisy, noisy[1:], noisy], 8000, threads=2, on_error="nan")
np.testing.assert_equal(scores, [expected, np.nan, expected])
with np.testing.assert_raises_regex(ValueError, "crashed"):
    pesq(clean[1:], noisy[1:], 8000)
assert pesq(clean, noisy, 8000) == expected
""")


def test_a_worker_killed_while_idle_is_replaced(run):
    run("os.kill(run_in_worker(os.getpid), signal.SIGKILL)\ncheck()")


def test_an_idle_worker_exits_and_is_replaced(run):
    run("""
from ffas_fast.audio import pesq_workers
pesq_workers._IDLE_TIMEOUT_SECONDS = 0.5
first = run_in_worker(os.getpid)
os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
assert run_in_worker(os.getpid) != first
""")


def test_ctrl_c_leaves_the_workers_usable(run):
    run("""
check()
threading.Timer(0.2, os.killpg, (0, signal.SIGINT)).start()
with np.testing.assert_raises(KeyboardInterrupt):
    run_in_worker(time.sleep, 1)
check()
""")


def test_ctrl_c_while_a_worker_starts_prints_nothing(run, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("""
import os, signal, sys
if "-P" in sys.orig_argv and not os.path.exists(mark := __file__ + ".sent"):
    open(mark, "w").close()
    os.killpg(os.getppid(), signal.SIGINT)
""")
    run(f"""
sys.path.insert(0, {str(tmp_path / "site")!r})
with np.testing.assert_raises(KeyboardInterrupt):
    run_in_worker(time.sleep, 1)
assert pesq(clean, noisy, 8000) == expected
""")


@pytest.mark.parametrize("daemon", [True, False])
def test_in_a_child_of_multiprocessing(run, daemon):
    run(f"""
check()
child = multiprocessing.get_context("fork").Process(target=check, daemon={daemon})
child.start()
child.join()
assert child.exitcode == 0
check()
""")


def test_after_a_bare_fork(run):
    run("""
worker = run_in_worker(os.getpid)
if not (child := os.fork()):
    assert run_in_worker(os.getpid) != worker
    check()
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
assert run_in_worker(os.getpid) == worker
""")


def test_workers_exit_when_the_parent_is_killed(run):
    run("check()\nos.kill(os.getpid(), signal.SIGKILL)", status=-signal.SIGKILL)
