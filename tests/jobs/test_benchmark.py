import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ffas_fast import InputError, InputTypeError, benchmark
from tests.commands import run_ffas

# A clip's length says which utterance it is, and its level whether it is far.
MODELS = """
import weakref

received, alive, loads = [], weakref.WeakSet(), []

def words(clip):
    return "word " + "ha " * (len(clip) // 100 - 8)

def good(clips, rate):
    received.extend(map(len, clips))
    return [words(clip) for clip in clips]

def poor(clips, rate):
    return [words(clip).replace("word", "bird" if clip[0] < 0.2 else "word") for clip in clips]

def picky(clips, rate):
    if any(len(clip) == 1900 and clip[0] < 0.2 for clip in clips):
        raise RuntimeError("too far")
    return poor(clips, rate)

def broken(clips, rate):
    raise RuntimeError("no licence")

def short(clips, rate):
    return []

def interrupted(clips, rate):
    raise KeyboardInterrupt

class Heavy:
    def __init__(self):
        loads.append(len(alive))
        alive.add(self)
        self.cycle = self

    def __call__(self, clips, rate):
        return poor(clips, rate)

class Unloadable:
    def __init__(self):
        raise OSError("no weights")
"""
RUN = "benchmark scenes --transcripts ref.tsv --json"


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("ffas_fast.jobs.ranking.report.LeaderboardReport.save_plots", lambda *_, **__: None)
    Path("fakes.py").write_text(MODELS)
    for condition, level in ("near", 0.5), ("far", 0.1):
        Path("scenes", condition).mkdir(parents=True)
        for index in range(12):
            soundfile.write(f"scenes/{condition}/u{index}.wav", np.full(800 + 100 * index, level), 8000)
    Path("ref.tsv").write_text("id\ttext\n" + "".join(f"u{index}\tword{' ha' * index}\n" for index in range(40)))
    yield __import__("fakes")
    del sys.modules["fakes"]


def run_summary(line, status=0):
    result = run_ffas(line)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def get_wers(result):
    return {item["name"]: [cell["wer"] for cell in item["conditions"].values()] for item in result["models"]}


def test_the_ranking_agrees_with_score_and_compare_on_the_kept_manifests():
    result = run_summary(f"{RUN} --model b=fakes:poor --model fakes:good --out out")
    assert list(get_wers(result).items()) == [("fakes:good", [0, 0]), ("b", [0, 12 / 78])]
    [difference], (first, second) = result["differences"], result["models"]
    assert (difference["system"], difference["baseline"], difference["p_value"]) == ("fakes:good", "b", 2 / 2**12)
    assert (difference["difference"], first["tied_with_next"]) == (pytest.approx(1 - 78 / 84), False)
    assert json.loads(Path("out/ffas-benchmark.json").read_text()) == result
    scored = run_summary("score ref.tsv out/transcripts/b/near.jsonl out/transcripts/b/far.jsonl --missing skip --json")
    for key in "ffas", "ffas_interval", "rtfx":
        assert second[key] == pytest.approx(scored[key])
    first_manifest, second_manifest = (model["conditions"]["far"]["manifest"] for model in (first, second))
    assert (
        run_summary(f"compare {first_manifest} a={first_manifest} b={second_manifest} --json")["differences"][0][
            "p_value"
        ]
        == 2 / 2**12
    )


def test_each_model_loads_once_and_is_freed_before_the_next(models):
    run_summary(f"{RUN} --model a=fakes:Heavy --model b=fakes:Heavy --model c=fakes:Heavy")
    assert models.loads == [0, 0, 0]


def test_an_interrupted_run_resumes_and_other_text_options_need_no_inference(models):
    models.good.signature = "1"
    assert run_ffas(f"{RUN} --model a=fakes:good --model b=fakes:interrupted --out out").exit_code == 130
    assert Path("out/transcripts/a/far.jsonl").exists()
    models.received.clear()
    result = run_summary(f"{RUN} --model a=fakes:good --model b=fakes:poor --out out --normalize lower")
    assert (models.received, [model["reused"] for model in result["models"]]) == ([], [24, 0])


def test_a_function_resumes_only_with_a_signature(models):
    def count_reused():
        return benchmark("scenes", {"a": models.good}, transcripts="ref.tsv", out="scenes/out").summary["models"][0][
            "reused"
        ]

    assert (count_reused(), count_reused()) == (0, 0)
    models.good.signature = "1"
    assert (count_reused(), count_reused()) == (0, 24)


@pytest.mark.parametrize(
    ("model", "cause"),
    [("broken", "raised RuntimeError"), ("short", "one str for each"), ("Unloadable", "raised OSError")],
)
def test_a_model_that_fails_does_not_cost_the_others(model, cause):
    result = run_summary(f"{RUN} --model bad=fakes:{model} --model a=fakes:good --out out", status=1)
    [failure] = result["failures"]
    assert (list(get_wers(result)), failure["name"], cause in failure["reason"]) == (["a"], "bad", True)
    alone = run_ffas(f"{RUN} --model fakes:{model}")
    assert (alone.exit_code, cause in alone.stderr) == (2, True)


@pytest.mark.parametrize("returned", ["text", [b"bytes"] * 24, None])
def test_the_wrong_type_is_an_error_that_says_so(returned):
    with pytest.raises(InputTypeError, match="one str for each clip"):
        benchmark("scenes", {"a": lambda clips, rate: returned}, transcripts="ref.tsv")


@pytest.mark.parametrize("missing", ["error", "skip", "empty"])
def test_a_failed_clip_counts_as_deleted_here_and_in_its_manifest(missing):
    result = run_summary(f"{RUN} --model a=fakes:picky --model b=fakes:poor --missing {missing} --out out", status=1)
    assert list(get_wers(result).items()) == [("b", [0, 12 / 78]), ("a", [0, 23 / 78])]
    assert [(item["name"], item["condition"], item["id"]) for item in result["failures"]] == [("a", "far", "u11")]
    assert (
        run_summary("score ref.tsv out/transcripts/a/far.jsonl --missing skip --json")["conditions"]["far"]["wer"]
        == 23 / 78
    )


def test_a_condition_that_lacks_a_file_follows_missing():
    Path("scenes/far/u11.wav").unlink()
    assert "--missing skip" in run_ffas(f"{RUN} --model a=fakes:poor").stderr
    assert get_wers(run_summary(f"{RUN} --model a=fakes:poor --missing skip")) == {"a": [0, 11 / 66]}
    assert get_wers(run_summary(f"{RUN} --model a=fakes:poor --missing empty")) == {"a": [0, 23 / 78]}


@pytest.mark.parametrize(
    ("damage", "options", "message"),
    [
        (lambda: Path("scenes/near/u3.wav").write_text("not audio"), "", "u3.wav"),
        (lambda: soundfile.write("scenes/far/u3.wav", [np.nan] * 9, 8000, "FLOAT"), "", "NaN"),
        (lambda: soundfile.write("scenes/far/u3.wav", np.zeros((9, 2)), 8000), "", "--channel"),
        (lambda: Path("scenes/empty").mkdir(), "", "holds no audio"),
        (lambda: shutil.copy("scenes/far/u3.wav", "scenes/far/extra.wav"), "", "such as 'extra'"),
        (lambda: Path("ref.tsv").unlink(), "", "cannot read ref.tsv"),
        (tuple, "--model fakes:absent", "cannot load fakes:absent"),
        (tuple, "--model ./absent", "is not a directory"),
        (tuple, "--model some/model", 'pip install ".[asr]"'),
        (tuple, "--model a=fakes:poor", "two models"),
        (tuple, "--model A=fakes:poor", "under the same name"),
        (tuple, "--weights 1,2,3", "one weight each"),
        (tuple, "--conditions near,mid", "no condition 'mid'"),
        (tuple, "--group-column speaker", "no column 'speaker'"),
        (tuple, "--normalize fakes:words,", "MODULE:FUNCTION"),
        (tuple, "--join-lines", "one utterance"),
        (tuple, "--hypothesis-column text", "cannot be 'text'"),
    ],
)
def test_bad_input_stops_before_any_model_runs(damage, options, message, models, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    damage()
    result = run_ffas(f"{RUN} --model a=fakes:good --out out {options}")
    assert (result.exit_code, models.received, Path("out").exists()) == (2, [], False)
    assert message in result.stderr


def test_a_checkpoint_of_the_wrong_kind_stops_before_any_model_runs(models):
    pytest.importorskip("transformers").BertConfig().save_pretrained("bert")
    with pytest.raises(InputError, match="is not supported"):
        benchmark("scenes", {"a": models.good, "b": Path("bert")}, transcripts="ref.tsv")
    assert not models.received


def test_edited_or_fuller_manifests_are_kept():
    line = f"{RUN} --model a=fakes:good --out out"
    run_summary(line)
    Path("scenes/far/u11.wav").unlink()
    assert "this run only 11" in run_ffas(f"{line} --missing skip").stderr
    Path("out/transcripts/a/near.jsonl").write_text("mine")
    assert "has been edited" in run_ffas(f"{line} --missing empty").stderr
    assert run_summary(f"{line} --missing skip --overwrite")["utterances"] == 11


@pytest.mark.parametrize(
    ("name", "line", "options"),
    [
        ("text", "u{0} word{1}", ""),
        ("ref.txt", "u{0} word{1}", ""),
        ("ref.txt", "deep/u{0} word{1}", "--format kaldi"),
        ("ref.trn", "{{ word / sword }}{1} (U{0})", ""),
        ("ref.csv", "x,word{1},u{0}", "--id-column 3 --reference-column 2 --hypothesis-column received"),
    ],
)
def test_formats_of_references_and_nested_scenes(name, line, options):
    for condition in "near", "far":
        Path("scenes", condition).rename("deep")
        Path("scenes", condition).mkdir()
        Path("deep").rename(f"scenes/{condition}/deep")
    Path(name).write_text("".join(line.format(index, " ha" * index) + "\n" for index in range(200)))
    result = run_summary(f"benchmark scenes --transcripts {name} --model a=fakes:poor --json --out out {options}")
    assert get_wers(result) == {"a": [0, 12 / 78]}


def test_one_recording_against_a_reference_of_many_lines():
    Path("call.txt").write_text("word\nha ha\n")
    scenes = {name: f"scenes/{name}/u2.wav" for name in ("near", "far")}
    report = benchmark(scenes, {"a": "fakes:poor"}, transcripts="call.txt", join_lines=True, out="out")
    assert get_wers(report.summary) == {"a": [0, 1 / 3]}


def test_groups_follow_their_utterances(models):
    references = {f"u{index}": "word" + " ha" * index for index in reversed(range(14))}
    groups = [index // 3 for index in reversed(range(14))]
    result = benchmark("scenes", {"a": models.poor}, transcripts=references, groups=groups, out="out").summary
    Path("utt2spk").write_text("".join(f"u{index} {index // 3}\n" for index in range(12)))
    scored = run_summary("score ref.tsv out/transcripts/a/far.jsonl --missing skip --groups utt2spk --json")
    assert result["models"][0]["conditions"]["far"]["interval"] == scored["conditions"]["far"]["interval"]


def test_written_forms_against_spelt_references_get_advice_that_works():
    pytest.importorskip("whisper_normalizer")

    def run(**options):
        models, references = {"a": lambda clips, rate: ["Mr. Hale, 25"] * len(clips)}, {"u2": "MISTER HALE TWENTY FIVE"}
        return benchmark({"near": "scenes/near/u2.wav"}, models, transcripts=references, **options)

    assert "--normalize english" in run().to_text()
    assert run(normalize="english")["ffas"].tolist() == [1]


def test_a_function_is_a_model_for_transcribe_and_audio():
    assert run_ffas("transcribe scenes/near/u1.wav -o out.jsonl --model fakes:good --language en").exit_code == 0
    assert json.loads(Path("out.jsonl").read_text())["pred_text"] == "word ha "
    result = run_summary(
        "audio scenes/near scenes/far --metrics asr_wer --model fakes:poor --no-align --json --out out"
    )
    assert result["systems"]["far"]["asr_wer"]["mean"] == 12 / 78
