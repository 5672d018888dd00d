"""Time a CTC or transducer checkpoint against transformers' pipeline at each batch size, as a Markdown table.

    python -m benchmarks.generic DATA

DATA holds speech/*.flac, mono at 16 kHz. The pipeline gets the clips sorted by length, which is its best case.
"""

from functools import partial
from pathlib import Path
from time import perf_counter

import click
import numpy as np
import torch
import transformers

from benchmarks.precision import RATE, read_clip
from ffas_fast import Transcriber


def transcribe_with_pipeline(pipeline, clips, batch_size):
    return [result["text"].strip() for result in pipeline(list(clips), batch_size=batch_size)]


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="nvidia/parakeet-ctc-0.6b", show_default=True)
@click.option("--clips", "clip_count", default=16, show_default=True, help="The number of clips, drawn at random.")
@click.option("--batch-size", "batch_sizes", type=int, multiple=True, default=[2, 4, 8], help="Besides 1.")
@click.option("--repeats", default=1, show_default=True, help="The fastest of these interleaved runs counts.")
@click.option("--device", default="cpu", show_default=True)
def main(data, model, clip_count, batch_sizes, repeats, device):
    paths = np.random.default_rng(0).permutation(sorted((data / "speech").glob("*.flac")))[:clip_count]
    clips = sorted(map(read_clip, paths), key=len)
    pipeline = transformers.pipeline("automatic-speech-recognition", model, device=device, dtype=torch.float32)
    runners = {"ffas_fast": partial(Transcriber(model, device=device), sample_rate=RATE)}
    for size in 1, *batch_sizes:
        runners[f"pipeline, batch {size}"] = partial(transcribe_with_pipeline, pipeline, batch_size=size)
    seconds, texts = dict.fromkeys(runners, np.inf), {}
    for _ in range(repeats):
        for name, run in runners.items():
            run(clips[:1])
            start = perf_counter()
            texts[name] = run(clips)
            seconds[name] = min(seconds[name], perf_counter() - start)
    print(f"{model} on {device}: {len(clips)} clips, {sum(map(len, clips)) / RATE:.0f} s of audio\n")
    print("| Runner | Seconds | Relative to ffas_fast | Transcripts unlike batch 1's |\n|---|---|---|---|")
    for name, elapsed in seconds.items():
        changed = sum(map(str.__ne__, texts[name], texts["pipeline, batch 1"]))
        print(f"| {name} | {elapsed:.2f} | {elapsed / seconds['ffas_fast']:.2f}x | {changed} |")


if __name__ == "__main__":
    main()
