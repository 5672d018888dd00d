"""The kernel cache, tried on a copy of the package with two tiny kernels in two files."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ffas_fast
from ffas_fast.kernels import cache

PROGRAM = "import sys; from ffas_fast.kernels.outer import outer; print(outer(1), int('numba' not in sys.modules))"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and fork")
KERNEL = "from ffas_fast.kernels.runtime import kernel\n"


class PackageCopy:
    def __init__(self, root):
        self.root, self.cache, self.kernels = root, root / "cache", root / "ffas_fast/kernels"
        shutil.copytree(
            Path(ffas_fast.__file__).parent, root / "ffas_fast", ignore=shutil.ignore_patterns("__pycache__")
        )
        (self.kernels / "outer.py").write_text(
            f"{KERNEL}from .inner import inner\n@kernel\ndef outer(x): return inner(x)"
        )
        self.set_increment(1)

    def set_increment(self, increment):
        (self.kernels / "inner.py").write_text(f"{KERNEL}@kernel(inline=True)\ndef inner(x): return x + {increment}")

    def start(self, program=PROGRAM, **variables):
        environment = {**os.environ, "FFAS_CACHE_DIR": str(self.cache), **variables}
        return subprocess.Popen(
            [sys.executable, "-B", "-c", program], cwd=self.root, env=environment, stdout=subprocess.PIPE, text=True
        )

    def run(self, program=PROGRAM, **variables):
        """The kernel's result, and whether it came from the cache, without Numba."""
        return self.start(program, **variables).communicate(timeout=300)[0].strip()


@pytest.fixture
def copy(tmp_path):
    return PackageCopy(tmp_path)


def test_a_change_to_a_callee_or_the_processor_compiles_again(copy):
    assert (copy.run(), copy.run()) == ("2 0", "2 1")
    copy.set_increment(5)
    assert copy.run() == "6 0"
    assert copy.run(NUMBA_CPU_NAME="generic") == "6 0"


def test_a_corrupt_file_is_replaced(copy):
    copy.run()
    (path,) = copy.cache.iterdir()
    contents = path.read_bytes()
    for corrupted in contents[: len(contents) // 2], contents[:200] + bytes([contents[200] ^ 1]) + contents[201:], b"":
        path.write_bytes(corrupted)
        assert copy.run() == "2 0"
    assert copy.run() == "2 1"


def test_code_for_another_processor_is_never_run(copy):
    copy.run(NUMBA_CPU_NAME="generic")
    (foreign,) = copy.cache.iterdir()
    copy.run()
    (native,) = {*copy.cache.iterdir()} - {foreign}
    foreign.replace(native)
    assert (copy.run(), copy.run()) == ("2 0", "2 1")


def test_an_unwritable_directory_is_not_an_error(copy):
    copy.cache.touch()  # unlike permissions, this stops root too
    assert copy.run() == "2 0"


def test_eight_processes_at_once(copy):
    processes = [copy.start() for _ in range(8)]
    assert {process.communicate()[0].split()[0] for process in processes} == {"2"}
    assert len([*copy.cache.iterdir()]) == 1
    assert copy.run() == "2 1"


@posix_only
def test_a_cache_that_others_can_write_is_not_loaded(copy, capfd):
    copy.run(f"import os; os.umask(0); {PROGRAM}")
    assert copy.run() == "2 1"
    (path,) = copy.cache.iterdir()
    path.chmod(0o646)
    assert (copy.run(), copy.run()) == ("2 0", "2 1")
    assert not capfd.readouterr().err
    copy.cache.chmod(0o770)
    assert copy.run() == "2 0"
    assert capfd.readouterr().err.count("set FFAS_CACHE_DIR to a new directory") == 1


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can change a file's owner")
def test_only_this_user_or_root_may_own_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FFAS_CACHE_DIR", str(tmp_path))
    cache.save_code("name", b"key", b"code")
    (path,) = tmp_path.iterdir()
    monkeypatch.setattr(os, "geteuid", lambda: 1001)
    for owned_path in path, tmp_path:
        for owner, expected in (1002, None), (1001, b"code"), (0, b"code"):
            os.chown(owned_path, owner, -1)
            assert cache.load_code("name", b"key") == expected


def test_code_compiled_under_other_numba_settings_is_not_reused(copy):
    pytest.importorskip("yaml")
    config_file = copy.root / ".numba_config.yaml"
    config_file.write_text("boundscheck: 1\ndisable_jit: 1")
    assert (copy.run(), copy.run()) == ("2 0", "2 1")
    config_file.unlink()
    for setup in (
        "import numba; numba.config.BOUNDSCHECK = 1",
        "import os, ffas_fast.kernels.runtime; os.environ['NUMBA_OPT'] = '1'",
        "pass",
    ):
        assert copy.run(f"{setup}; {PROGRAM}") == "2 0"


FORK_PROGRAM = """
import os, signal, threading, time
from ffas_fast.kernels.outer import outer
import logging  # after the runtime, so that its fork handler runs first
import numba
from numba.core import event

class Pause(event.Listener):
    def on_start(self, _):
        if not compiling.is_set():
            compiling.set()
            time.sleep(0.5)
            logging.getLogger("new")  # takes logging's lock

    def on_end(self, _):
        pass

signal.alarm(200)
compiling = threading.Event()
event.register("numba:compile", Pause())
threading.Thread(target={target}, args=[1]).start()
compiling.wait()
if not os.fork():
    signal.alarm(100)
    print(outer(1.5), flush=True)
    os._exit(0)
print(os.wait()[1], outer(2))
"""


@posix_only
@pytest.mark.parametrize("target", ["outer", "numba.njit(lambda x: x)"], ids=["a kernel", "the user's function"])
def test_a_child_forked_while_another_thread_compiles_can_compile(copy, target):
    assert copy.run(FORK_PROGRAM.format(target=target)).split() == ["2.5", "0", "3"]
