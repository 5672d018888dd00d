"""Behaviour inside a host program: imports, threads, forks, signals and memory."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ffas_fast

SCORES = """
import numpy as np, ffas_fast
def compute_scores(_=None):
    audio = np.random.default_rng(0).normal(size=(2, 12, 16000))
    words = ffas_fast.wer(["a b c d"] * 20_000, ["a é c d"] * 20_000, threads=2)
    return words, ffas_fast.stoi(audio[0], audio.sum(0), 16000, threads=2).tolist()
"""


def run_program(*programs):
    program = "\n".join(map(textwrap.dedent, programs))
    return subprocess.run(
        [sys.executable, "-c", program], check=True, stdout=subprocess.PIPE, text=True, timeout=300
    ).stdout.split()


def test_importing_loads_nothing_heavy():
    assert run_program("import sys, ffas_fast; print(*{'numba', 'torch', 'pandas', 'numpy'} & {*sys.modules})") == []


def test_every_public_name_resolves():
    assert {"wer", "ffas", "stoi", "Wav2Vec2"} <= {*ffas_fast.__all__} <= {*dir(ffas_fast)}
    assert all(callable(getattr(ffas_fast, name)) for name in ffas_fast.__all__ if name != "stats")


def test_calls_from_many_threads():
    def compute_scores(seed):
        rng = np.random.default_rng(seed)
        texts = ["".join(map(chr, row)) for row in rng.integers(0x4E00 + 50 * seed, 0x4E40 + 50 * seed, (4000, 12))]
        audio = rng.normal(size=(2, 4, 16_000))
        return (
            ffas_fast.cer(texts, texts[::-1]),
            ffas_fast.stoi(*audio, 16_000).tolist(),
            ffas_fast.sdr(*audio).tolist(),
        )

    with ThreadPoolExecutor(8) as pool:
        concurrent = [*pool.map(compute_scores, range(24))]
    assert concurrent == [*map(compute_scores, range(24))]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_after_fork_and_while_exiting():
    program = """
        import atexit, multiprocessing
        expected = compute_scores()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(compute_scores, range(4)) == [expected] * 4)
        atexit.register(lambda: print(compute_scores() == expected))
    """
    assert run_program(SCORES, program) == ["True", "True"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_next_to_torch_and_in_its_workers():
    pytest.importorskip("torch")
    program = """
        import pickle, random, torch
        torch.set_num_threads(3)
        def state():
            generators = random.getstate(), np.random.get_state(), torch.get_rng_state().tolist()
            return pickle.dumps(generators), torch.get_num_threads()
        before, expected = state(), compute_scores()
        ffas_fast.stats.Bootstrap().mean([1.0, 2.0, 4.0])
        print(state() == before)
        options = {"num_workers": 2, "collate_fn": compute_scores, "multiprocessing_context": "fork"}
        loader = torch.utils.data.DataLoader(range(4), **options)
        print([*loader] == [expected] * 4)
    """
    assert run_program(SCORES, program) == ["True", "True"]


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize(
    "call",
    [
        "edit_distance(*pairs[:, 0])",
        "edit_distance(*pairs, threads=2)",
        "edit_distance(*pairs, costs=(4, 3, 3), threads=2)",
    ],
)
def test_ctrl_c_stops_pairs_that_would_take_hours(call):
    program = f"""
        import os, signal, threading, numpy as np
        from ffas_fast import edit_distance
        signal.signal(signal.SIGINT, signal.default_int_handler)
        pairs = np.random.default_rng(0).integers(50, size=(2, 2, 2000))
        {call}
        pairs = np.random.default_rng(0).integers(50, size=(2, 2, 9_000_000), dtype=np.uint8)
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run_program(program) == ["stopped"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of peak memory")
def test_a_million_pairs_add_under_200_mb():
    program = """
        import pathlib, ffas_fast
        def read_peak_memory():
            return int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
        ffas_fast.wer("é", "b")
        columns = [[f"это высказывание номер {index} из {label} многих" for index in range(10**6)] for label in "ab"]
        before = read_peak_memory()
        ffas_fast.wer(*columns), ffas_fast.cer(*columns, normalize=str.upper)
        print(read_peak_memory() - before)
    """
    assert int(*run_program(program)) < 200_000
