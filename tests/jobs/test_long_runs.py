"""The commands as real processes, which are killed, interrupted and run out of room."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ffas_fast.jobs.running.journal import Journal

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")

AUDIO = "audio ref est --metrics si_sdr,sdr --no-align --json --out"
PROGRAM = """
import itertools, os, resource, signal, sys, threading
from ffas_fast.cli import main
from ffas_fast.jobs.evaluation import job as audio_job
from ffas_fast.jobs.evaluation import loading
from ffas_fast.jobs.running import inference as retries
from ffas_fast.jobs.running import journal
from ffas_fast.jobs import transcribe

class Model:
    device, signature, fingerprint, is_identified = "cpu", "model:lengths", "0", True
    def __init__(self, *arguments, **options): pass
    def __call__(self, audio, rate):
        return [str(len(clip)) for clip in (audio if isinstance(audio, list) else [audio])]

transcribe.Transcriber, retries.perf_counter = Model, itertools.count().__next__
audio_job._GROUP_OF_FILES, transcribe._GROUP_FILES = (1, 1), {"cpu": 1}

def kill_in_write(number, share):
    append, writes = journal.Journal._append, itertools.count()
    def dying(self, data):
        if next(writes) == number:
            append(self, data[: int(len(data) * share)])
            os.kill(os.getpid(), signal.SIGKILL)
        append(self, data)
    journal.Journal._append = dying

def endless(*arguments, **options):
    print("started", file=sys.stderr, flush=True)
    threading.Event().wait()

exec(sys.argv.pop(1))
main()
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    for side in "ref", "est":
        Path(side).mkdir()
        for index in range(8):
            soundfile.write(f"{side}/{index}.wav", random.normal(0, 0.1, 8000 + index), 16_000)


def start(line, first="", **environment):
    command = [sys.executable, "-c", PROGRAM, first, *line.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, env=os.environ | environment, **pipes)


def end(process):
    try:
        out, error = process.communicate(timeout=120)
    finally:
        process.kill()
    return process.returncode, out, error


def read_reports(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir() if path.suffix != ".journal"}


@pytest.mark.parametrize(
    ("line", "journal"), [(AUDIO + " {}", "ffas-audio.journal"), ("transcribe est -o {}/t.jsonl", "t.jsonl.journal")]
)
def test_kills_before_within_and_after_a_write_end_in_a_clean_runs_output(line, journal):
    assert end(start(line.format("clean")))[0] == 0
    for moment, saved in [((1, 0.02), 0), ((3, 0.5), 2), ((2, 1), 4), ((4, 1), 8)]:
        assert end(start(line.format("out"), f"kill_in_write{moment}"))[0] == -signal.SIGKILL
        assert (len(Journal(f"out/{journal}").entries), read_reports("out")) == (saved, {})
    assert end(start(line.format("out"), "audio_job.AudioJob.prepare = transcribe.read_audio = None"))[0] == 0
    assert read_reports("out") == read_reports("clean") != {}


def test_two_runs_at_once_both_finish_and_keep_their_own_rows():
    runs = [start(f"{AUDIO} out"), start(f"{AUDIO} out --zero-mean")]
    plain, centred = map(end, runs)
    assert (plain[0], centred[0], len(Journal("out/ffas-audio.journal").entries)) == (0, 0, 16)
    assert end(start(f"{AUDIO} out", "audio_job.AudioJob.prepare = None")) == plain != centred


def test_a_full_disk_is_a_clear_error_and_the_run_resumes():
    expected = end(start(f"{AUDIO} clean"))
    status, _, error = end(start(f"{AUDIO} out", "resource.setrlimit(resource.RLIMIT_FSIZE, (700, 700))"))
    assert (status, error.count("\n")) == (2, 1)
    assert "cannot write out/ffas-audio.journal" in error
    assert 0 < len(Journal("out/ffas-audio.journal").entries) < 8
    assert end(start(f"{AUDIO} out")) == expected


@pytest.mark.parametrize("line", [f"{AUDIO} out --threads 1", "transcribe est/0.wav -o t.jsonl"])
def test_ctrl_c_does_not_wait_for_a_decoder(line):
    usual = "signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start(line, f"{usual}; loading.read_audio = transcribe.read_audio = endless")
    assert process.stderr.readline() == "started\n"
    process.send_signal(signal.SIGINT)
    assert end(process) == (130, "", "")


def test_non_latin_names_join_with_transcripts_and_lists_in_an_ascii_locale():
    Path("远").mkdir()
    Path("est/0.wav").rename("远/近.wav")
    Path("wav.scp").write_text("近 远/近.wav\n", "utf-8")
    Path("text.tsv").write_text("id\ttext\n近\t8000\n", "utf-8")
    model = "import ffas_fast.asr; ffas_fast.asr.Transcriber = type('Model', (Model,), {})"
    line = "audio wav.scp 远 --metrics asr_wer --transcripts text.tsv --json"
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    status, out, error = end(start(line, model, **ascii_only))
    assert (status, error, json.loads(out)["systems"]["远"]["asr_wer"]["mean"]) == (0, "", 0)
    assert end(start("transcribe 远 -o t.jsonl", **ascii_only))[0] == 0
    assert json.loads(Path("t.jsonl").read_text("utf-8"))["id"] == "近"
