from pathlib import Path

import numpy as np
import pytest

from ffas_fast import InputError, benchmark, compare, evaluate, leaderboard, score, snr
from ffas_fast.stats import Bootstrap
from tests.commands import run_ffas_json
from tests.jobs.audio_files import write_signals

IDS = [f"spk{speaker:02}-{index}" for speaker in range(16) for index in range(3)]
SPEAKERS = np.arange(48) // 3
GENDERS = {key: "fm"[speaker % 2] for key, speaker in zip(IDS, SPEAKERS, strict=True)}
ERRORS = dict(zip(("old", "new"), np.random.default_rng(0).binomial(10, [[0.4], [0.1]], (2, 48)), strict=True))
REFERENCE = dict.fromkeys(IDS, "a " * 10)
SYSTEMS = {name: {key: "a " * (10 - n) for key, n in zip(IDS, row, strict=True)} for name, row in ERRORS.items()}


@pytest.mark.parametrize("by", ["gender", "utt2gender"])
def test_a_breakdown_keeps_the_tests_and_resamples_speakers(tmp_path, monkeypatch, by):
    monkeypatch.chdir(tmp_path)
    Path("ref.csv").write_text("id,text,gender\n" + "".join(f"{key},{'a ' * 10},{GENDERS[key]}\n" for key in IDS))
    Path("utt2gender").write_text("".join(f"{key} {GENDERS[key]}\n" for key in reversed(IDS)))
    for name, texts in SYSTEMS.items():
        Path(f"{name}.csv").write_text("id,text\n" + "".join(f"{key},{text}\n" for key, text in texts.items()))
    summary = run_ffas_json(f"compare ref.csv old.csv new.csv --by {by} --out out")
    female, male = summary.pop("breakdown")
    assert summary == run_ffas_json("compare ref.csv old.csv new.csv")
    rows = SPEAKERS % 2 == 0
    expected = Bootstrap(groups=SPEAKERS[rows]).rate(ERRORS["old"][rows], [10] * 24)
    assert (female["label"], female["items"], male["label"]) == ("f", 24, "m")
    assert female["systems"]["old"] == {"wer": expected.value, "interval": list(expected.interval)}
    for suffix in "md", "html", "tex":
        assert f"{expected.interval[0]:.2%} to" in Path(f"out/ffas-compare.{suffix}").read_text().replace("\\%", "%")


def test_every_job_on_transcripts_gives_the_same_breakdown(tmp_path):
    write_signals(tmp_path / "near", {key: np.full(800 + index, 0.1) for index, key in enumerate(IDS)})
    models = {
        name: lambda clips, rate, texts=texts: [texts[IDS[len(clip) % 800]] for clip in clips]
        for name, texts in SYSTEMS.items()
    }
    expected = compare(REFERENCE, SYSTEMS, by=GENDERS).summary["breakdown"]
    for report in (
        score(REFERENCE, SYSTEMS, by=list(GENDERS.values())),
        leaderboard({name: score(REFERENCE, texts) for name, texts in SYSTEMS.items()}, by=GENDERS),
        benchmark(tmp_path, models, transcripts=REFERENCE, by=GENDERS, normalize="spoken"),
    ):
        assert [row["systems"] for row in report.summary["breakdown"]] == [row["systems"] for row in expected]


def test_audio_gets_every_metric_and_numeric_labels_sort_as_numbers():
    clean, noise = np.random.default_rng(0).normal(size=(2, 6, 800))
    breakdown = evaluate(clean, clean + noise, metrics="snr,l2", by=[10, 10, 5, 5, -5, -5]).summary["breakdown"]
    assert [row["label"] for row in breakdown] == ["-5", "5", "10"]
    row, expected = breakdown[2]["systems"]["estimate"], Bootstrap().mean(snr(clean, clean + noise)[:2])
    assert (row["snr"], tuple(row["interval"]), list(row["intervals"])) == (
        expected.value,
        expected.interval,
        ["snr", "l2"],
    )


def test_a_label_with_one_speaker_resamples_its_items():
    first = compare(REFERENCE, SYSTEMS, by=SPEAKERS).summary["breakdown"][0]
    assert first["resampled"] == "utterances"
    assert tuple(first["systems"]["old"]["interval"]) == Bootstrap().rate(ERRORS["old"][:3], [10] * 3).interval


@pytest.mark.parametrize(
    ("by", "message"), [("age", "neither a file"), (["f"], "1 labels"), ({IDS[0]: "f"}, "no label for the id")]
)
def test_invalid_labels_are_refused(by, message):
    with pytest.raises(InputError, match=message):
        compare(REFERENCE, SYSTEMS, by=by)
