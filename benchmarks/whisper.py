"""Time Whisper in float32 on the CPU beside transformers' pipeline and faster-whisper, as a Markdown table.

    python -m benchmarks.whisper [--model tiny] [--model base]

All decode greedily, in English, with no temperature fallback and no previous text. Each peer's fastest setup counts.
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import click
import numpy as np
import torch
import transformers
from ctranslate2.converters import TransformersConverter
from faster_whisper import BatchedInferencePipeline, WhisperModel

import ffas_fast
from benchmarks import inputs
from benchmarks.checkpoints import WHISPER_MODELS
from benchmarks.recognition_peers import SAMPLE_RATE, transcribe_with_whisper_pipeline

THREADS = torch.get_num_threads()
GREEDY = {"language": "en", "beam_size": 1, "temperature": 0.0, "condition_on_previous_text": False}


def transcribe_on_workers(model, clips):
    """One single-threaded worker for each core."""

    def transcribe(clip):
        segments, _ = model.transcribe(clip, **GREEDY, without_timestamps=len(clip) <= 30 * SAMPLE_RATE)
        return "".join(segment.text for segment in segments)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(transcribe, clips))


def transcribe_in_batches(model, clips):
    """Its batched mode takes the parts of one recording, so it serves short clips only."""
    ends = np.cumsum([0, *map(len, clips)]) / SAMPLE_RATE
    parts = [{"start": start, "end": end} for start, end in pairwise(ends)]
    pipeline = BatchedInferencePipeline(model)
    return list(pipeline.transcribe(np.concatenate(clips), **GREEDY, clip_timestamps=parts, batch_size=8)[0])


def measure_seconds(transcribe, clips):
    time.sleep(0.15)  # the previous contender's threads stop spinning
    start = time.perf_counter()
    transcribe(clips)
    return time.perf_counter() - start


def measure_peak_rate():
    """Float32 operations in a second: the faster of torch's and NumPy's large matrix products."""
    matrix = torch.randn(2048, 2048)
    products = [lambda _, values=values: values @ values for values in (matrix, matrix.numpy())]
    return 2 * 2048**3 / min(measure_seconds(product, None) for product in products for _ in range(5))


def count_operations(width, layer_count):
    """For one window: the encoder, and the cross-attention keys and values. Decoding steps are not counted."""
    return 2 * 1500 * width * (3 * (2 * 80 + width) + layer_count * (14 * width + 2 * 1500))


@click.command(help=__doc__)
@click.option("--model", "sizes", multiple=True, default=["tiny", "base"], show_default=True)
@click.option("--rounds", default=1, show_default=True, help="The fastest of these interleaved runs counts.")
def main(sizes, rounds):
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    clean, noisy = inputs.make_speech_pairs(70)
    workloads = {
        "16 clips": noisy[::4][:16],
        "4 recordings": [np.concatenate(clean[start : start + 7]) for start in range(0, 60, 15)],
    }
    peak_rate = measure_peak_rate()
    print(f"{THREADS} threads, peak {peak_rate / 1e9:.0f} billion float32 operations a second\n")
    print("| Model | Work | Ours | transformers | Ratio | faster-whisper | Ratio | Share of peak |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for size in sizes:
        name = f"openai/whisper-{size}"
        pipeline = transformers.pipeline("automatic-speech-recognition", name, device="cpu", dtype=torch.float32)
        with tempfile.TemporaryDirectory() as directory:
            TransformersConverter(name, copy_files=["tokenizer.json"]).convert(directory, force=True)
            load = partial(WhisperModel, directory, device="cpu", compute_type="float32")
            on_workers = partial(transcribe_on_workers, load(cpu_threads=1, num_workers=THREADS))
            in_batches = partial(transcribe_in_batches, load(cpu_threads=THREADS))
        ours = partial(ffas_fast.Transcriber(name, device="cpu", language="en"), sample_rate=SAMPLE_RATE)
        by_size = {count: partial(transcribe_with_whisper_pipeline, pipeline, batch_size=count) for count in (4, 16)}
        for transcribe in ours, by_size[4], on_workers, in_batches:
            transcribe(clean[:1])
        for work, clips in workloads.items():
            is_short = max(map(len, clips)) <= 30 * SAMPLE_RATE
            groups = [
                [ours],
                [by_size[count] for count in by_size if count <= len(clips)],
                [on_workers] + [in_batches] * is_short,
            ]
            seconds = np.min(
                [[min(measure_seconds(run, clips) for run in runs) for runs in groups] for _ in range(rounds)], 0
            )
            share = len(clips) * count_operations(*WHISPER_MODELS[f"whisper-{size}"]) / peak_rate / seconds[0]
            cells = [size, f"{work}, {sum(map(len, clips)) / SAMPLE_RATE:.0f} s", f"{seconds[0]:.1f} s"]
            cells += [cell for peer in seconds[1:] for cell in (f"{peer:.1f} s", f"{peer / seconds[0]:.2f}x")]
            print(f"| {' | '.join(cells)} | {f'{share:.0%}' if is_short else ''} |", flush=True)


if __name__ == "__main__":
    main()
