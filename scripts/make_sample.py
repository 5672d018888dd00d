"""Remake ffas_fast/sample from the sentences in its reference.tsv.

    python -m venv /tmp/piper && /tmp/piper/bin/pip install piper-tts
    python scripts/make_sample.py /tmp/piper/bin/piper

It needs the asr extra, and downloads the voice and the recogniser from huggingface.co.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import click
import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from scipy.signal import lfilter

from ffas_fast.batch.resample import resample
from ffas_fast.io.audio.listing import find_audio
from ffas_fast.jobs.demo import SAMPLE
from ffas_fast.jobs.simulation.simulate import simulate
from ffas_fast.jobs.transcribe import Settings, transcribe

RATE = 16_000
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
REVERBERATION_SECONDS = {"office": 0.35, "kitchen": 0.5, "hall": 0.7}

Signal = NDArray[np.float64]


def synthesise_speech(piper: str, sentences: list[str], directory: Path) -> list[Signal]:
    voice = hf_hub_download("rhasspy/piper-voices", VOICE)
    hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")
    deterministic = ["--noise-scale", "0", "--noise-w-scale", "0"]  # the voice's noise takes no seed
    lines = "".join(f"{sentence.capitalize()}.\n" for sentence in sentences)
    subprocess.run([piper, "-m", voice, "-d", directory, *deterministic], input=lines, text=True, check=True)
    clips = map(soundfile.read, sorted(directory.iterdir(), key=lambda path: int(path.stem)))
    return [np.pad(resample(samples, rate, RATE), RATE // 10) / 2 for samples, rate in clips]


def make_impulse_response(seconds: float, rng: np.random.Generator) -> Signal:
    """A direct path, then noise of the same energy that falls by 60 dB in this time."""
    times = np.arange(int(seconds * RATE)) / RATE
    tail = rng.normal(size=len(times)) * 10 ** (-3 * times / seconds)
    return np.concatenate([np.zeros(100), [1], np.zeros(60), tail / np.linalg.norm(tail)]) / 2


def make_fan_noise(rng: np.random.Generator) -> Signal:
    noise = lfilter([1], [1, -0.95], rng.normal(size=4 * RATE))
    return noise / np.abs(noise).max() / 2


def save_audio(path: Path, samples: Signal) -> None:
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, samples, RATE)


@click.command(help=__doc__)
@click.argument("piper")
def main(piper: str) -> None:
    _, *lines = (SAMPLE / "reference.tsv").read_text("utf-8").splitlines()
    sentences = dict(line.split("\t") for line in lines)
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        speech = dict(zip(sentences, synthesise_speech(piper, list(sentences.values()), Path(scratch)), strict=True))
        for directory in filter(Path.is_dir, list(SAMPLE.iterdir())):
            shutil.rmtree(directory)
        for name, seconds in REVERBERATION_SECONDS.items():
            save_audio(SAMPLE / "rirs" / f"{name}.flac", make_impulse_response(seconds, rng))
        save_audio(SAMPLE / "noise" / "fan.ogg", make_fan_noise(rng))
        report = simulate(speech, rirs=SAMPLE / "rirs", noise=SAMPLE / "noise", out=scratch, sample_rate=RATE)
        for condition, directory in report.folders.items():
            for name, path in find_audio(directory).items():
                save_audio(SAMPLE / condition / f"{name}.ogg", soundfile.read(path)[0])
            manifest = Path(scratch, f"{condition}.jsonl")
            click.echo(transcribe(SAMPLE / condition, manifest, Settings(device="cpu")).signature)
            # Paths and times would describe only the machine that ran this.
            rows = map(json.loads, manifest.read_text("utf-8").splitlines())
            portable_rows = ({key: row[key] for key in ("id", "duration", "pred_text")} for row in rows)
            (SAMPLE / manifest.name).write_text("".join(json.dumps(row) + "\n" for row in portable_rows), "utf-8")


if __name__ == "__main__":
    main()
