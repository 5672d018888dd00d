"""The real data as plain lists, read without the library's own readers. Benchmarks use this too."""

import csv

import numpy as np
import soundfile
from scipy.signal import fftconvolve


def _read_joined(directory, names, separator):
    tables = [
        dict(line.split(separator, 1) for line in (directory / name).read_text("utf-8").splitlines()) for name in names
    ]
    return tuple([table[key].partition("\t")[0] for key in tables[0]] for table in tables)


def read_librispeech(data, system):
    return _read_joined(data / "transcripts/librispeech", ["reference.tsv", f"{system}.tsv"], "\t")


def read_earnings(data, system):
    return _read_joined(data / "transcripts/earnings21", ["reference.text", f"{system}.text"], " ")


def read_aishell(data):
    directory = data / "transcripts/aishell"
    return tuple((directory / name).read_text("utf-8").splitlines() for name in ("reference.txt", "hypothesis.txt"))


def read_clips(directory, dtype="float32"):
    paths = sorted(path for path in directory.iterdir() if path.suffix in (".wav", ".flac"))
    return [soundfile.read(path, dtype=dtype)[0] for path in paths]


def read_voicebank(data, system, dtype="float32"):
    return read_clips(data / "voicebank/clean", dtype), read_clips(data / "voicebank" / system, dtype)


def read_measured_voicebank(data, system):
    """The rows of other packages' scores for a system, and the clean and processed clips that they are of."""
    directory = data / "voicebank"
    with (directory / "measures.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["system"] == system]
    clean = [soundfile.read(directory / "clean" / row["file"])[0] for row in rows]
    if system != "reverberant":
        return rows, clean, [soundfile.read(directory / system / row["file"])[0] for row in rows]
    response = soundfile.read(data / "rir/rir1.wav")[0]
    reverberant = [fftconvolve(signal, response)[: len(signal)] for signal in clean]
    return rows, clean, [0.5 * signal / np.abs(signal).max() for signal in reverberant]


def add_noise(speech, noise, snr, rng):
    start = rng.integers(len(noise))
    segment = np.resize(np.roll(noise, -start), len(speech))
    return speech + segment * (speech.std() / segment.std() * 10 ** (-snr / 20)).astype(speech.dtype)


def synthesise_speech(rng, length, rate=16_000):
    """Coloured noise, amplitude-modulated at a syllabic rate: a seeded substitute for speech."""
    envelope = np.sin(2 * np.pi * (rng.uniform(1.5, 3) * np.arange(length) / rate + rng.random())) ** 2 + 0.002
    return 0.05 * envelope * np.convolve(rng.normal(size=length + 7), 0.6 ** np.arange(8), "valid")
