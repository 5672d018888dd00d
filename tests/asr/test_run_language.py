"""The language and normaliser that `benchmark` and `evaluate` choose, and what a benchmark says of runaway output."""

import csv
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ffas_fast import InputError, Transcriber, benchmark, evaluate
from tests.commands import run_ffas, run_ffas_json

IDS = "abcde"
BENCHMARK = "benchmark scenes --transcripts reference.tsv"


@pytest.fixture(autouse=True)
def scenes(tmp_path, monkeypatch):
    """Clip i of `near` has 4000 + i samples, and every clip of `far` has 5000."""
    monkeypatch.chdir(tmp_path)
    for condition in "far", "near":
        Path("scenes", condition).mkdir(parents=True)
        for index, name in enumerate(IDS):
            samples = np.random.default_rng(index).normal(0, 0.1, 5000 if condition == "far" else 4000 + index)
            soundfile.write(f"scenes/{condition}/{name}.wav", samples, 16_000)
    Path("reference.tsv").write_text("id\ttext\n" + "".join(f"{name}\tmister grey is here\n" for name in IDS))


@pytest.fixture
def detected(monkeypatch):
    """The language that each clip of `near` is detected as."""
    codes = ["en"] * len(IDS)
    monkeypatch.setattr(Transcriber, "detect_languages", lambda model, samples, rate: [codes[len(samples) - 4000]])
    return codes


def write_digits(clips, sample_rate):
    return ["Mr. Gray is here."] * len(clips)


def test_detection_gives_the_language_of_transformers(tiny_whisper, clips):
    transformers = pytest.importorskip("transformers")
    peer = transformers.WhisperForConditionalGeneration.from_pretrained(tiny_whisper)
    features = transformers.WhisperFeatureExtractor()(clips, sampling_rate=16_000, return_tensors="pt").input_features
    codes = {token: name.strip("<|>") for name, token in peer.generation_config.lang_to_id.items()}
    expected = [codes[token] for token in peer.detect_language(features).tolist()]
    assert Transcriber(tiny_whisper, language="fr").detect_languages([*clips, clips[0][:0]], 16_000) == [*expected, ""]


@pytest.mark.parametrize(("language", "normalize"), [("en", "english"), ("fr", "spoken")])
def test_four_clips_of_five_choose_the_language_and_normaliser(tiny_whisper, detected, language, normalize):
    detected[:] = [language] * 4 + ["de"]
    models = {"named": tiny_whisper, "loaded": Transcriber(tiny_whisper), "digits": write_digits}
    report = benchmark("scenes", models, transcripts="reference.tsv")
    assert f"|language:{language}|normalize:{normalize}|" in report.signature
    rows = {row["name"]: row for row in report.summary["models"]}
    assert all(rows[name]["signature"].endswith(f"|language:{language}") for name in ("named", "loaded"))
    assert rows["digits"]["mean_wer"] == (0 if language == "en" else 0.5)
    report = evaluate("scenes/near", "scenes/near", metrics="asr_cer", transcriber=models["loaded"])
    assert f"language:{language}" in report.signature


@pytest.mark.parametrize("command", [BENCHMARK, "audio scenes/near scenes/near --metrics asr_cer"])
def test_three_clips_of_five_stop_with_advice_that_works(tiny_whisper, detected, command):
    detected[:2] = "fr", "de"
    result = run_ffas(f"{command} --model {tiny_whisper}")
    assert result.exit_code == 2
    assert all(text in result.stderr for text in ("en in 3", "--language auto"))
    for language in "auto", "fr":
        assert (
            f"language:{language}"
            in run_ffas_json(f"{command} --model {tiny_whisper} --language {language}")["signature"]
        )


def test_without_a_detector_the_option_or_the_model_card_decides(save_tiny):
    def get_normaliser(model, **options):
        return benchmark("scenes", {"a": model}, transcripts="reference.tsv", **options).summary["settings"][
            "normalize"
        ]

    assert (get_normaliser(write_digits), get_normaliser(write_digits, language="English")) == ("spoken", "english")
    assert get_normaliser(write_digits, language="en", normalize="spoken") == "spoken"
    directory = save_tiny()
    (directory / "README.md").write_text("---\nlanguage: en\n---\n")
    assert get_normaliser(directory) == "english"
    with pytest.raises(InputError, match="language 'de'"):
        get_normaliser(directory, language="de")


def test_runaway_output_is_listed_saved_and_kept_from_flattening_the_plots():
    def loop(clips, sample_rate):
        return ["mister grey is here" + " again" * {4002: 400, 4003: 19}.get(len(clip), 0) for clip in clips]

    report = benchmark("scenes", {"loop": loop, "digits": write_digits}, transcripts="reference.tsv")
    expected = {"name": "loop", "condition": "near", "id": "c", "insertions": 400, "reference_length": 4}
    assert report.summary["runaways"] == [expected]
    assert "Runaway output" in report.to_text()
    report.save("out")
    rows = list(csv.DictReader(Path("out/ffas-benchmark.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == 2 * 2 * len(IDS)
    insertions = {(row["model"], row["condition"], row["id"]): int(row["insertions"]) for row in rows}
    assert {key: count for key, count in insertions.items() if count} == {
        ("loop", "near", "c"): 400,
        ("loop", "near", "d"): 19,
    }
    for figure, label in (report.plot_conditions(), "2095↑"), (report.plot_front(), "1048↑"):
        assert figure.axes[0].get_ylim()[1] < 170
        assert label in [text.get_text() for text in figure.axes[0].texts]
