import struct

import numpy as np
import pytest
import soundfile

from ffas_fast.batch.audio import as_floats
from ffas_fast.errors import InputError
from ffas_fast.io.audio.decode import AudioSegment, read_audio
from ffas_fast.io.audio.listing import find_audio

SIGNAL = 0.3 * np.sin(np.arange(48_000) * 0.1) + np.random.default_rng(0).normal(0, 0.05, 48_000)
FORMATS = [
    *(("WAV", subtype) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW")),
    *((format, "PCM_16") for format in ("WAVEX", "RF64", "FLAC", "NIST", "AIFF")),
    *((format, "PCM_16") for format in ("AU", "CAF", "W64")),
    ("FLAC", "PCM_24"),
    ("OGG", "VORBIS"),
    ("OGG", "OPUS"),
    ("MP3", "MPEG_LAYER_III"),
]


def write_audio(path, samples=SIGNAL, format="WAV", subtype="PCM_16"):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, 16_000, subtype, format=format)
    return path


@pytest.mark.parametrize(("format", "subtype"), FORMATS)
def test_samples_equal_soundfile(tmp_path, format, subtype):
    path = write_audio(tmp_path / "a.wav", SIGNAL, format, subtype)
    samples, rate = read_audio(path)
    assert rate == 16_000
    assert subtype != "PCM_16" or samples.dtype == np.int16
    np.testing.assert_allclose(as_floats(samples, np.float64), soundfile.read(path)[0], rtol=0, atol=1e-7)


@pytest.mark.parametrize("fraction", [0, 0.0002, 0.6, 0.99])
@pytest.mark.parametrize(("format", "subtype"), FORMATS)
def test_a_truncated_file_is_refused(tmp_path, format, subtype, fraction):
    path = write_audio(tmp_path / "a.wav", SIGNAL, format, subtype)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(InputError, match=r"a\.wav: .*truncated"):
        read_audio(path)


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFF000])
def test_a_wav_written_to_a_pipe_is_whole(tmp_path, size):
    path = write_audio(tmp_path / "a.wav")
    whole, marker = path.read_bytes(), struct.pack("<I", size)
    path.write_bytes(whole[:4] + marker + whole[8:40] + marker + whole[44:])
    assert len(read_audio(path)[0]) == len(SIGNAL)


@pytest.mark.parametrize(("format", "subtype"), FORMATS)
def test_a_segment_equals_that_part_of_the_file(tmp_path, format, subtype):
    path = str(write_audio(tmp_path / "a.wav", SIGNAL, format, subtype))
    samples = read_audio(path)[0]
    for offset, duration, expected in (1, 0.5, samples[16_000:24_000]), (2, None, samples[32_000:]), (0, 3.05, samples):
        np.testing.assert_array_equal(read_audio(AudioSegment(path, offset, duration))[0], expected)
    for offset, duration in (3, None), (2, 1.5):
        with pytest.raises(InputError, match=r"a\.wav: the segment reaches .* the file has 3\.00 s"):
            read_audio(AudioSegment(path, offset, duration))


def test_name_replaces_the_path_in_messages(tmp_path):
    (tmp_path / "junk.wav").write_text("junk")
    for path in tmp_path / "absent.wav", tmp_path / "junk.wav", write_audio(tmp_path / "stereo.wav", np.zeros((9, 2))):
        with pytest.raises(InputError, match=r"est/a\.wav") as raised:
            read_audio(path, name="est/a.wav")
        assert tmp_path.name not in str(raised.value)


def test_channels(tmp_path):
    path = write_audio(tmp_path / "a.wav", np.array([[100, 300]] * 50, np.int16))
    assert set(read_audio(path, channel=1)[0]) == {300}
    assert set(read_audio(path, channel="mean")[0]) == {200 / 32768}
    assert read_audio(path, channel="all")[0].shape == (2, 50)
    for channel in (None, 2, -1):
        with pytest.raises(InputError, match=r"2 channels.*set channel"):
            read_audio(path, channel=channel)


def test_missing_and_empty_files(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_audio(tmp_path / "none.wav")
    with pytest.raises(InputError, match="no samples"):
        read_audio(write_audio(tmp_path / "a.wav", SIGNAL[:0]))


def test_ids_are_relative_paths(tmp_path):
    for name in ("b.1.WAV", "sub/a.flac", "cafe\u0301.mp3", "._b.wav", ".cache/c.wav", "notes.txt"):
        write_audio(tmp_path / name, SIGNAL[:9])
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    assert list(find_audio(tmp_path)) == ["b.1", "caf\xe9", "sub/a"]
    assert find_audio(tmp_path / "sub/a.flac") == {"a": tmp_path / "sub/a.flac"}
    write_audio(tmp_path / "sub/a.wav", SIGNAL[:9])
    with pytest.raises(InputError, match="both have the id 'sub/a'"):
        find_audio(tmp_path)


def test_lists(tmp_path):
    path = write_audio(tmp_path / "my audio/a.wav", SIGNAL[:9])
    (tmp_path / "wav.scp").write_text(f"\ufeffone {path}\r\n\r\ntwo\tmy audio/a.wav \r\n")
    assert find_audio(tmp_path / "wav.scp") == {"one": path, "two": path}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a touch ran |", "line 1.*command"), ("a x.wav\na y.wav", "line 2.*twice"), ("a", "an id and a path")],
)
def test_bad_lists(tmp_path, monkeypatch, text, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wav.scp").write_text(text)
    with pytest.raises(InputError, match=cause):
        find_audio(tmp_path)
    assert not (tmp_path / "ran").exists()
