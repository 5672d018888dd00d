"""The audio page's players, spectrograms and chart by group."""

import base64
import gc
import io
import weakref
from functools import partial

import numpy as np
import pytest
import soundfile

import ffas_fast
from ffas_fast.jobs.evaluation import spectrogram
from tests.jobs.audio_files import write_signals
from tests.jobs.report_pages import Page

CLEAN, NOISE = np.random.default_rng(0).uniform(-0.3, 0.3, size=(2, 6, 8000))
NOISY = CLEAN + np.linspace(0.1, 1, 6)[:, None] * NOISE
evaluate = partial(ffas_fast.evaluate, embed_audio=True)


def decode_players(report):
    files = (io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in Page(report).sources("audio"))
    return [soundfile.read(file)[0] for file in files]


def assert_same(played, expected):
    np.testing.assert_allclose(played, expected, atol=2**-15)


def test_the_worst_files_play_as_they_were_scored_from_any_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = evaluate(write_signals("clean", list(CLEAN)), write_signals("noisy", list(NOISY)), metrics="snr", worst=2)
    monkeypatch.chdir(tmp_path / "clean")
    assert_same(decode_players(report), [CLEAN[5], NOISY[5], CLEAN[4], NOISY[4]])
    assert [url[:15] for url in Page(report).sources("img")] == ["data:image/png;"] * 4


def test_a_file_that_has_changed_is_not_played(tmp_path):
    report = evaluate(
        write_signals(tmp_path / "clean", list(CLEAN)),
        write_signals(tmp_path / "noisy", list(NOISY)),
        metrics="l2",
        worst=1,
    )
    write_signals(tmp_path / "noisy", {5: CLEAN[5, :100]})
    assert_same(decode_players(report), [CLEAN[5]])
    assert "has changed since it was scored" in report.to_html()


def test_a_report_does_not_hold_the_users_batch():
    batch = NOISY.copy()
    report, held = evaluate(CLEAN, batch, sample_rate=16_000, metrics="snr"), weakref.ref(batch)
    del batch
    gc.collect()
    assert held() is None
    assert_same(decode_players(report)[1::2], NOISY[:2:-1])


def test_audio_without_a_rate_has_no_players():
    assert decode_players(evaluate(CLEAN, NOISY, metrics="snr")) == []


def test_separated_sources_play_in_the_references_order():
    report = evaluate(CLEAN[None, :2], NOISY[None, 1::-1], sample_rate=8000, metrics="sir")
    assert_same(decode_players(report), [*CLEAN[:2], *NOISY[:2]])


def test_loud_audio_is_turned_down_and_not_clipped():
    report = evaluate(CLEAN[0], 100 * NOISY[0], sample_rate=8000, metrics="si_sdr")
    assert_same(decode_players(report)[1], NOISY[0] / np.abs(NOISY[0]).max())


def test_the_page_has_a_bounded_size():
    clean, noise = np.random.default_rng(0).uniform(-1, 1, size=(2, 4, 12 * 48_000)).astype(np.float32)
    systems = dict.fromkeys("abcde", (clean + noise) / 2)
    report = evaluate(clean, systems, sample_rate=48_000, metrics="snr", worst=100)
    assert len(report.to_html()) < 4_100_000
    assert len(decode_players(report)) == 4


@pytest.mark.parametrize("rate", [8000, 44_100])
def test_a_tone_is_drawn_at_its_frequency(rate):
    image = pytest.importorskip("matplotlib.image")
    tone = np.sin(2 * np.pi * np.arange(rate) / 8)  # a quarter of the way up
    images = spectrogram.render_images([spectrogram.compute_levels(gain * tone, rate) for gain in (1, 0.01)])
    loud, quiet = (image.imread(io.BytesIO(picture))[..., :3].mean(axis=(1, 2)) for picture in images)
    assert loud.argmax() / len(loud) == pytest.approx(0.75, abs=0.01)
    assert loud.max() > quiet.max()


def test_the_chart_by_group_starts_with_the_hardest():
    page = Page(evaluate(CLEAN, NOISY, metrics="snr", groups=["a", "a", "<b>", "<b>", "c", "c"]))
    assert page.texts("name")[1:] == ["c (2 items)", "<b> (2 items)", "a (2 items)"]
