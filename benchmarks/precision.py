"""Print the WER cost of half precision on noisy speech, as a Markdown table.

    python benchmarks/precision.py DATA

DATA holds speech/*.flac, speech/transcripts.tsv (id, tab, text) and noise/*.wav, all mono at 16 kHz.
"""

from pathlib import Path

import click
import numpy as np
import soundfile

from ffas_fast import Transcriber, wer

RATE = 16_000
PRECISIONS = ("float32", "bfloat16", "float16")


def read_clip(path):
    samples, rate = soundfile.read(path, dtype="float32")
    if rate != RATE or samples.ndim != 1:
        raise click.UsageError(f"{path} is not mono at 16 kHz")
    return samples


def add_noise(speech, noise, snr, rng):
    segment = noise.take(rng.integers(len(noise)) + np.arange(len(speech)), mode="wrap")
    return speech + segment * (np.linalg.norm(speech) / np.linalg.norm(segment) * 10 ** (-snr / 20))


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--snr", default=5.0, show_default=True, help="Speech-to-noise ratio in dB.")
@click.option("--clips", type=click.IntRange(1), help="Use only this many clips, drawn at random.")
@click.option("--model", default="facebook/wav2vec2-base-960h", show_default=True)
@click.option("--device", default="auto", show_default=True)
def main(data, snr, clips, model, device):
    rng = np.random.default_rng(0)
    lines = (data / "speech/transcripts.tsv").read_text("utf-8").splitlines()
    texts = dict(line.split("\t") for line in lines)
    names = rng.permutation(sorted(texts))[:clips]
    references = [texts[name] for name in names]
    noises = [read_clip(path) for path in sorted((data / "noise").glob("*.wav"))]
    noisy = [
        add_noise(read_clip(data / f"speech/{name}.flac"), noises[index % len(noises)], snr, rng)
        for index, name in enumerate(names)
    ]
    words = sum(len(reference.split()) for reference in references)
    print(f"{model}: {len(noisy)} clips, {words} words, SNR {snr:g} dB\n")
    print("| Precision | WER | Cost, in points | Transcripts changed |\n|---|---|---|---|")
    transcripts = {}
    for precision in PRECISIONS:
        transcripts[precision] = Transcriber(model, device=device, precision=precision)(noisy, RATE)
        rate = wer(references, transcripts[precision])
        cost = 100 * (rate - wer(references, transcripts["float32"]))
        changed = sum(map(str.__ne__, transcripts[precision], transcripts["float32"]))
        print(f"| {precision} | {rate:.2%} | {cost:+.2f} | {changed} of {len(noisy)} |", flush=True)


if __name__ == "__main__":
    main()
