"""An audio file is read whole or refused, whatever its header says."""

import io
import struct

import numpy as np
import pytest
import soundfile

from ffas_fast.errors import InputError
from ffas_fast.io.audio.decode import read_audio

# Loud and then quiet, so that a variable-rate encoder starts with its largest frames.
SIGNAL = np.concatenate([np.random.default_rng(0).normal(0, 0.2, 8000), np.sin(np.arange(40_000) / 20) / 100])
ID3 = b"ID3\x03\x00\x00\x00\x06\x0d\x20" + np.random.default_rng(1).bytes(100_000)
ID3_V1 = b"TAG" + b"title".ljust(125)


def encode_audio(format, subtype=None, samples=SIGNAL, rate=16_000, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=format, **options)
    return file.getvalue()


@pytest.fixture
def decode_bytes(tmp_path):
    def decode_bytes(data):
        (tmp_path / "audio").write_bytes(data)
        return read_audio(tmp_path / "audio", channel=0)[0]

    return decode_bytes


def remove_length_frame(mp3):
    """An MP3 as an encoder writes it to a pipe, and its number of frames."""
    tag = mp3.index(b"Xing")
    return mp3[mp3.index(mp3[:2], tag + 120) :], int.from_bytes(mp3[tag + 8 : tag + 12])


def add_metadata(data):
    """Many chunks before the audio, which overflow libsndfile's log."""
    order = ">" if data.startswith((b"FORM", b"RIFX")) else "<"
    audio = b"SSND" if data.startswith(b"FORM") else b"data"
    chunks, index = (b"note" + struct.pack(f"{order}I", 10) + bytes(10)) * 200, data.index(audio)
    size = data[4:8] if data.startswith(b"RF64") else struct.pack(f"{order}I", len(data) + len(chunks) - 8)
    return data[:4] + size + data[8:index] + chunks + data[index:]


def change_audio_size(wav, change):
    index = wav.index(b"data") + 4
    return wav[:index] + struct.pack("<I", struct.unpack_from("<I", wav, index)[0] + change) + wav[index + 4 :]


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize(("rate", "frame"), [(8000, 576), (16_000, 576), (44_100, 1152)])
def test_an_mp3_with_no_length_frame_is_read_whole(decode_bytes, rate, frame, channels):
    whole = encode_audio("MP3", samples=np.stack([SIGNAL] * channels, 1), rate=rate)
    piped, frames = remove_length_frame(whole)
    samples = decode_bytes(piped)
    assert len(samples) == frames * frame
    np.testing.assert_allclose(samples[1105:][: len(SIGNAL)], decode_bytes(whole), atol=1e-6)  # after the codec's delay
    np.testing.assert_array_equal(decode_bytes(ID3 + piped + ID3_V1), samples)


def test_an_mp3_whose_length_frame_understates_is_read_whole(decode_bytes):
    mp3 = encode_audio("MP3")
    count = mp3.index(b"Xing") + 8
    np.testing.assert_array_equal(
        decode_bytes(mp3[:count] + (9).to_bytes(4) + mp3[count + 4 :]), decode_bytes(remove_length_frame(mp3)[0])
    )


@pytest.mark.parametrize("piped", [False, True])
def test_an_mp3_with_a_large_tag_that_is_truncated_or_zeroed_is_refused(decode_bytes, piped):
    mp3 = remove_length_frame(encode_audio("MP3"))[0] if piped else encode_audio("MP3")
    assert len(decode_bytes(ID3 + mp3)) >= len(SIGNAL)
    for damaged in (
        mp3[: len(mp3) // 2 + 5],
        mp3[:-1],
        *(mp3[:offset] + bytes(900) + mp3[offset + 900 :] for offset in (300, 3000)),
    ):
        with pytest.raises(InputError, match=r"truncated|damaged"):
            decode_bytes(ID3 + damaged)


@pytest.mark.parametrize(
    ("format", "options"), [("WAV", {}), ("WAV", {"endian": "BIG"}), ("WAVEX", {}), ("AIFF", {}), ("RF64", {})]
)
def test_metadata_does_not_hide_truncation(decode_bytes, format, options):
    plain = encode_audio(format, **options)
    data = add_metadata(plain)
    np.testing.assert_array_equal(decode_bytes(data), decode_bytes(plain))
    for size in (len(data) // 2, -200):
        with pytest.raises(InputError, match="truncated"):
            decode_bytes(data[:size])


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_a_wav_whose_header_is_slightly_wrong_or_that_ends_in_metadata_is_read(decode_bytes, subtype):
    wav = encode_audio("WAV", subtype)
    endings = [b"LIST" + struct.pack("<I", 300) + b"INFO" + bytes(296), ID3_V1, ID3, bytes(512)]
    for data in [change_audio_size(wav, 16), change_audio_size(wav, 44), *(wav + ending for ending in endings)]:
        np.testing.assert_array_equal(decode_bytes(data), decode_bytes(wav))


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_U8", "FLOAT"])
def test_a_wav_with_audio_past_its_stated_end_is_refused(decode_bytes, subtype):
    wav = encode_audio("WAV", subtype)
    for data in (change_audio_size(wav, -20_000), wav + wav):
        with pytest.raises(InputError, match=r"past the end|damaged"):
            decode_bytes(data)


@pytest.mark.parametrize("kind", [("OGG", "VORBIS"), ("OGG", "OPUS"), ("FLAC", "PCM_16"), ("MP3", None)])
def test_chained_streams_are_all_read(decode_bytes, kind):
    first, second = encode_audio(*kind), encode_audio(*kind, SIGNAL[:20_000])
    np.testing.assert_array_equal(
        decode_bytes(first + second + first),
        np.concatenate([decode_bytes(first), decode_bytes(second), decode_bytes(first)]),
    )
    np.testing.assert_array_equal(decode_bytes(first + ID3_V1), decode_bytes(first))
    for damaged in (first + second[:-300], first[:-300] + second):
        with pytest.raises(InputError, match=r"truncated|damaged"):
            decode_bytes(damaged)
    with pytest.raises(InputError, match="differ in sample rate"):
        decode_bytes(first + encode_audio(*kind, rate=8000))


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
def test_an_ogg_that_lacks_or_corrupts_any_page_is_refused(decode_bytes, subtype):
    pages = [b"OggS" + page for page in encode_audio("OGG", subtype).split(b"OggS")[1:]]
    assert len(pages) > 3
    for index, page in enumerate(pages):
        for replacement in (b"", page[:-1] + bytes([page[-1] ^ 1])):
            with pytest.raises(InputError, match="truncated"):
                decode_bytes(b"".join([*pages[:index], replacement, *pages[index + 1 :]]))


@pytest.mark.parametrize("piped", [False, True])
def test_a_free_format_mp3_is_read_whole(decode_bytes, piped):
    mp3 = encode_audio("MP3", bitrate_mode="CONSTANT", compression_level=0.5)
    size = mp3.index(mp3[:3], 4)  # at 16 kHz no frame is padded
    stated, free = mp3[size * piped :], bytearray(mp3[size * piped :])
    free[2::size] = bytes(byte & 0x0F for byte in free[2::size])
    np.testing.assert_array_equal(decode_bytes(free), decode_bytes(stated))
    np.testing.assert_array_equal(decode_bytes(ID3 + free + ID3_V1), decode_bytes(stated))
    with pytest.raises(InputError, match="truncated"):
        decode_bytes(free[: 20 * size + 9])


def test_a_wave64_file_that_is_truncated_is_refused(decode_bytes):
    whole = encode_audio("W64", "PCM_16")
    assert len(decode_bytes(whole)) == len(SIGNAL)
    with pytest.raises(InputError, match="truncated"):
        decode_bytes(whole[: len(whole) // 2])
