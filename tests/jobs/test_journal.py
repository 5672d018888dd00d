import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ffas_fast import InputError, evaluate
from ffas_fast.jobs.evaluation import loading
from ffas_fast.jobs.running import fingerprints
from ffas_fast.jobs.running.journal import Entry, Journal

VERSION_1 = Path(__file__).parent / "fixtures" / "version-1.journal"
ROWS = {
    "a" * 32: Entry({"si_sdr": 0.1 + 0.2, "snr": float("inf"), "sample_rate": 16000}, None),
    "b" * 32: Entry({"id": "远", "duration": 1.5, "time": 0.25, "pred_text": "A\nB"}, "c" * 32),
}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, seed):
    Path(name).parent.mkdir(exist_ok=True)
    soundfile.write(name, np.random.default_rng(seed).normal(0, 0.1, 800), 16_000)


@pytest.fixture
def scored(monkeypatch):
    """Runs a job on three pairs, checks it against one without a journal, and gives the estimates it read."""
    for index in range(3):
        save(f"ref/{index}.wav", index)
        save(f"est/{index}.wav", index + 10)
    read, names = loading.read_audio, []
    monkeypatch.setattr(loading, "read_audio", lambda path, **kw: names.append(path) or read(path, **kw))

    def run(estimate="est", **options):
        options |= {"align": False, "metrics": "si_sdr"}  # so that no file is read before the run
        expected = evaluate("ref", estimate, **options)
        names.clear()
        report = evaluate("ref", estimate, journal="j", **options)
        assert report.to_json() == expected.to_json()
        assert report.to_pandas().equals(expected.to_pandas())
        return sorted(name for name in names if not name.startswith("ref"))

    return run


def test_a_version_1_file_opens_whole():
    assert Journal(shutil.copy(VERSION_1, "j")).entries == ROWS


def test_a_file_torn_at_any_byte_keeps_its_whole_records_and_takes_more():
    whole = VERSION_1.read_bytes()
    for cut in range(len(whole) + 1):
        Path("j").write_bytes(whole[:cut])
        Journal("j").save({"new": Entry({}, None)})
        kept = list(ROWS.items())[: whole[: cut + 1].count(b"}}\n")]
        assert Journal("j").entries == dict(kept) | {"new": Entry({}, None)}


def test_a_damaged_record_is_left_out():
    Path("j").write_bytes(VERSION_1.read_bytes().replace(b"16000", b"16001") + bytes(50))
    assert list(Journal("j").entries) == ["b" * 32]


@pytest.mark.parametrize(
    ("text", "message"),
    [(VERSION_1.read_bytes() + b"ffas-journal 2\nanything", "version 2"), (b"my notes", "not an ffas_fast")],
)
def test_a_later_version_or_another_file_is_refused_untouched(text, message):
    Path("j").write_bytes(text)
    with pytest.raises(InputError, match=message):
        evaluate([1, 2], [1, 3], metrics="snr", journal="j")
    assert Path("j").read_bytes() == text


def test_other_settings_are_kept_apart_and_nothing_is_lost(scored, monkeypatch):
    assert [len(scored(zero_mean=flag)) for flag in (False, False, True, False, True)] == [3, 0, 3, 0, 0]
    monkeypatch.setattr(fingerprints, "get_source_version", lambda: "9.9")
    assert len(scored()) == 3
    monkeypatch.setattr(fingerprints, "_get_installed_version", lambda package: "9.9")
    assert len(scored()) == 3


def test_a_row_that_an_earlier_release_saved_is_kept_but_never_reused(scored, monkeypatch):
    """Definitions change between releases, as that of llr did."""
    with monkeypatch.context() as earlier:
        earlier.setattr(fingerprints, "get_source_version", lambda: "0.1.0")
        earlier.setattr("ffas_fast.audio.distortion._MAX_FRAME_LLR", 0.0)
        assert evaluate("ref", "est", metrics="llr", journal="j")["llr"].tolist() == [0, 0, 0]
    assert evaluate("ref", "est", metrics="llr", journal="j")["llr"].all()
    assert len(Journal("j").entries) == 6


def test_a_new_system_alone_is_scored(scored):
    scored()
    shutil.copytree("est", "new")
    assert scored({"new": "new", "est": "est"}) == [f"new/{index}.wav" for index in range(3)]


@pytest.mark.parametrize("side", ["ref", "est"])
@pytest.mark.parametrize("by", ["stamp", "content"])
def test_a_file_changed_with_its_size_and_mtime_kept_is_scored_again(scored, monkeypatch, side, by):
    if by == "stamp":
        monkeypatch.setattr(fingerprints.Stamp, "is_settled", True)
    else:  # a disk whose clock did not tick between the writes
        monkeypatch.setattr("ffas_fast.jobs.running.runner.read_stamp", lambda path: fingerprints.Stamp(1, 1, 2**63, 1))
    scored()
    for index, written in enumerate([f"{side}/0.wav", "other.wav"]):
        before = Path(name := f"{side}/{index}.wav").stat()
        save(written, 99)
        os.utime(written, ns=(before.st_atime_ns, before.st_mtime_ns))
        Path(written).replace(name)
    assert scored() == ["est/0.wav", "est/1.wav"]


def test_a_file_that_changes_while_it_is_scored_is_not_saved(scored, monkeypatch):
    read = loading.read_audio

    def read_and_change(path, **options):
        if path == "est/1.wav":
            Path(path).write_bytes(Path(path).read_bytes() + b"\0\0")
        return read(path, **options)

    monkeypatch.setattr(loading, "read_audio", read_and_change)
    evaluate("ref", "est", metrics="snr", journal="j")
    assert len(Journal("j").entries) == 2


def test_failures_are_tried_again_and_functions_need_a_signature(scored):
    def transcriber(clips, rate):
        if busy:
            raise OSError("the device is busy")
        return ["a"] * len(clips)

    busy = True
    with pytest.raises(InputError, match="transcriber needs a `signature`"):
        scored(transcriber=transcriber)
    transcriber.signature = "one"
    assert len(scored(transcriber=transcriber)) == 3
    busy = False
    assert [len(scored(transcriber=transcriber)) for _ in range(2)] == [3, 0]
    transcriber.signature = "two"
    assert len(scored(transcriber=transcriber)) == 3
    for last in "ab":
        again = scored(transcriber=transcriber, transcripts={"0": "a", "1": "a", "2": last})
    assert again == ["est/2.wav"]


def test_arrays_are_known_by_their_samples():
    for last in 4, 5, 4:
        pair = [[1, 2, 3]] * 2, [[1, 2, 2], [1, 2, last]]
        expected = evaluate(*pair, metrics="snr")["snr"]
        assert evaluate(*pair, metrics="snr", journal="j")["snr"].tolist() == expected.tolist()
    assert len(Journal("j").entries) == 3
