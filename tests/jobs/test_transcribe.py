import itertools
import json
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ffas_fast import InputError
from ffas_fast.jobs import transcribe as job
from ffas_fast.jobs.demo import SAMPLE
from tests.commands import run_ffas


class Counter:
    """Stands in for the model: a clip's transcript is its length and rate. A call takes one tick."""

    device, signature, is_identified = "cpu", "model:counter", True

    def __init__(self, model, **options):
        self.fingerprint = "".join(path.read_text() for path in Path(model).glob("*.safetensors"))

    def __call__(self, audio, rate):
        clips = audio if isinstance(audio, list) else [audio]
        if not all(np.isfinite(clip).all() for clip in clips):
            raise InputError("audio has NaN or infinite samples")
        return [f"{len(clip)} {rate}" for clip in clips]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job._load_cached_model.cache_clear()
    yield
    job._load_cached_model.cache_clear()


@pytest.fixture
def counter(monkeypatch):
    monkeypatch.setattr(job, "Transcriber", Counter)
    monkeypatch.setattr("ffas_fast.jobs.running.inference.perf_counter", itertools.count().__next__)


def save(name, size=4000, rate=8000, value=0.1):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(name, np.full(size, value), rate, "FLOAT")


def rows(name="out.jsonl"):
    return list(map(json.loads, Path(name).read_text("utf-8").splitlines()))


def test_score_reads_the_rows_and_their_speed(counter):
    save("in/1/a.wav", 8000)
    save("in/1/b.wav", 24_000)
    save("in/2/é.wav", 32_000, 16_000)
    assert run_ffas("transcribe in -o out.jsonl").exit_code == 0
    path = str(Path("in/1/a.wav").absolute())
    first = {"id": "a", "audio_filepath": path, "duration": 1, "time": 0.25, "pred_text": "8000 8000"}
    assert rows()[0] == first
    assert [row["time"] for row in rows()] == [0.25, 0.75, 1]
    Path("ref.tsv").write_text("id\ttext\na\t8000 8000\nb\t24000 8000\né\t32000 16000\n", "utf-8")
    summary = json.loads(run_ffas("score ref.tsv out.jsonl --json").stdout)
    assert (summary["ffas"], summary["rtfx"]) == (1, 3)


def test_ids_are_paths_where_names_repeat_and_lists_keep_their_own(counter):
    def ids(arguments):
        assert run_ffas(f"transcribe {arguments} -o out.jsonl --overwrite").exit_code == 0
        return [row["id"] for row in rows()]

    save("in/1/a.wav")
    assert (ids("in"), ids("in --ids path")) == (["a"], ["1/a"])
    save("in/2/a.wav")
    assert ids("in") == ["1/a", "2/a"]
    assert "--ids path" in run_ffas("transcribe in -o out.jsonl --ids name").stderr
    Path("wav.scp").write_text("speaker/one in/1/a.wav\n")
    assert ids("wav.scp") == ["speaker/one"]


def test_bad_files_fail_alone(counter):
    for name in "az":
        save(f"in/{name}.wav")
    Path("in/broken.wav").write_text("not audio")
    save("in/nan.wav", value=np.nan)
    save("in/stereo.wav", (4000, 2))
    result = run_ffas("transcribe in -o out.jsonl")
    assert (result.exit_code, [row["id"] for row in rows()]) == (1, ["a", "z"])
    lines = result.stderr.splitlines()
    assert all(cause in line for cause, line in zip(["cannot read", "NaN", "--channel"], lines, strict=True))
    assert run_ffas("transcribe in/stereo.wav -o stereo.jsonl --channel mean").exit_code == 0


def test_decoding_runs_a_bounded_way_ahead_of_the_model(counter, monkeypatch):
    for index in range(20):
        save(f"in/{index:02}.wav")
    started = [threading.Event() for _ in range(20)]
    read_audio, fill_row, ahead = job.read_audio, job._fill_row, []

    def read(path, channel):
        started[int(Path(path).stem)].set()
        return read_audio(path, channel=channel)

    def fill(*arguments):
        assert started[min(len(ahead) + 1, 19)].wait(30)
        ahead.append(sum(event.is_set() for event in started) - len(ahead))
        fill_row(*arguments)

    monkeypatch.setattr(job, "_GROUP_BYTES", {"cpu": 1})
    monkeypatch.setattr(job, "read_audio", read)
    monkeypatch.setattr(job, "_fill_row", fill)
    assert job.transcribe("in", "out.jsonl", job.Settings()).files == 20
    assert max(ahead) <= 5


def test_a_rerun_does_only_what_is_left_until_the_model_folder_changes(counter):
    save("in/a.wav")
    Path("model").mkdir()
    Path("model/model.safetensors").write_text("one")

    def reused(**options):
        return job.transcribe("in", "out.jsonl", job.Settings("model", **options)).reused

    assert reused() == 0
    first = rows()
    save("in/b.wav", 5000)
    assert (reused(), rows()[:1], rows()[1]["pred_text"]) == (1, first, "5000 8000")
    assert reused() == 2
    Path("model/model.safetensors").write_text("another")
    assert reused() == 0
    assert reused(channel=1) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent -o out.jsonl", "cannot read absent"),
        ("in -o in/a.wav", "is an input"),
        ("wav.scp -o wav.scp", "is an input"),
        ("in -o in", "directory"),
        ("in -o in/a.wav/out.jsonl", "cannot write"),
        ("in -o out.jsonl --model ./absent", "is not a directory"),
        ("in -o out.jsonl --channel left", "neither a number"),
        ("in -o out.jsonl", 'pip install ".[asr]"'),
    ],
)
def test_bad_input_exits_with_2_and_keeps_the_earlier_output(arguments, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    save("in/a.wav")
    Path("wav.scp").write_text("a in/a.wav\n")
    Path("out.jsonl").write_text("earlier")
    result = run_ffas(f"transcribe {arguments} --overwrite")
    assert (result.exit_code, result.stdout, Path("out.jsonl").read_text()) == (2, "", "earlier")
    assert message in result.stderr


def test_the_real_model_gives_the_samples_transcript():
    pytest.importorskip("transformers")
    totals = job.transcribe(SAMPLE / "near" / "utt02.ogg", "out.jsonl", job.Settings())
    assert rows()[0]["pred_text"] == rows(SAMPLE / "near.jsonl")[1]["pred_text"]
    assert rows()[0]["time"] == totals.time > 0


def test_the_language_reaches_the_model(monkeypatch):
    given = []
    monkeypatch.setattr(job, "Transcriber", lambda model, **options: given.append(options) or Counter(model))
    save("in/a.wav")
    assert run_ffas("transcribe in -o out.jsonl --language de").exit_code == 0
    assert [options["language"] for options in given] == ["de"]


def test_the_manifest_of_a_simulation_whole_or_by_condition(counter):
    manifest = Path(__file__).parent / "fixtures/version-0.1/scenes/manifest.jsonl"
    save("near/utt01.wav")
    assert job.transcribe(manifest, "all.jsonl", job.Settings()).files == 8
    assert [(row["id"], row["pred_text"]) for row in rows("all.jsonl")[:1]] == [("near/utt01", "321 16000")]
    job.transcribe(manifest, "out.jsonl", job.Settings(), condition="low_snr")
    assert [(row["id"], Path(row["audio_filepath"]).parent.name) for row in rows()] == [
        ("utt01", "low_snr"),
        ("utt02", "low_snr"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("m.json", '{"audio_filepath": "in/a.wav", "offset": 0, "text": "hi"}', "a"),
        ("data.list", '{"key": "one", "wav": "../in/a.wav"}', "one"),
        ("m.jsonl", '{"audio_filepath": "in/a.wav", "offset": -1}', "cannot be negative"),
        ("m.jsonl", '{"id": 1, "audio_filepath": "in/a.wav"}\n' * 2, "line 2: the id '1' appears twice"),
        ("m.jsonl", '{"id": "a", "text": "hi"}', "no key audio_filepath"),
        ("m.jsonl", '{"id": "a", "audio_filepath": null}', "must be a path"),
    ],
)
def test_other_manifests(counter, name, text, expected):
    save("in/a.wav")
    Path("lists").mkdir()
    Path("lists", name).write_text(text)
    result = run_ffas(f"transcribe lists/{name} -o out.jsonl")
    assert expected in result.stderr if result.exit_code else rows()[0]["id"] == expected
