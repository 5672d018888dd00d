"""Directories of audio, and `ffas audio` on them."""

from pathlib import Path

import soundfile

from tests.commands import run_ffas, run_ffas_json


def write_signals(directory, signals, rate=16_000):
    """`signals` is a list, or a mapping from name."""
    for name, signal in signals.items() if isinstance(signals, dict) else enumerate(signals):
        path = Path(directory, f"{name}.wav")
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, signal, rate, "FLOAT")
    return directory


def run_audio(*arguments):
    return run_ffas("audio", *arguments)


def run_audio_json(*arguments, status=0):
    return run_ffas_json("audio", *arguments, status=status)
