"""Print GPU timings beside transformers and torchmetrics, as Markdown tables.

    python -m benchmarks.gpu [--random-weights] [recognition] [loading] [signals]

Every round cuts the clips to new lengths, because real audio never repeats a length and cuDNN plans for each one.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import cache, partial
from pathlib import Path

import click
import numpy as np
import torch
import transformers

import ffas_fast
from benchmarks import inputs
from benchmarks.checkpoints import CTC_MODELS, WHISPER_MODELS, get_checkpoint_name, save_random_checkpoint
from benchmarks.recognition_peers import SAMPLE_RATE, transcribe_with_ctc_model, transcribe_with_whisper_pipeline

MODELS = [*CTC_MODELS, *WHISPER_MODELS]
# The peer's batch sizes. Those far below the clip count are never its fastest, and take long to time.
BATCH_SIZES = 1, 4, 8, 16, 32, 64
_LOAD_SCRIPT = """
import sys, time
start = time.perf_counter()
import numpy, torch, transformers, ffas_fast
transformers.AutoTokenizer, transformers.Wav2Vec2ForCTC
torch.zeros(1, device="cuda")
imported = time.perf_counter()
ffas_fast.Transcriber(sys.argv[1], precision=sys.argv[2])(numpy.ones(16_000, "f"), 16_000)
print(imported - start, time.perf_counter() - imported)
"""


@cache
def load_speech():
    return inputs.make_speech_pairs(70)[1]


def draw_clips(count, random):
    """Noisy speech, each clip shortened by up to a fifth."""
    clips = load_speech()
    selected = [clips[index % len(clips)] for index in random.permutation(max(count, len(clips)))[:count]]
    return [clip[: int(len(clip) * random.uniform(0.8, 1))] for clip in selected]


def time_contenders(contenders, draw_arguments, rounds):
    """Each contender's median seconds, after one warm-up round. `draw_arguments(round_index)` is not timed."""
    seconds = defaultdict(list)
    for round_index in range(1 + rounds):
        for name, function in contenders.items():
            arguments = draw_arguments(round_index)
            torch.cuda.synchronize()
            start = time.perf_counter()
            function(*arguments)
            torch.cuda.synchronize()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def format_time(seconds):
    return f"{1000 * seconds:,.1f} ms"


def load_peer(model, source, dtype):
    if model in WHISPER_MODELS:
        pipeline = transformers.pipeline("automatic-speech-recognition", source, device="cuda", dtype=dtype)
        return partial(transcribe_with_whisper_pipeline, pipeline)
    network = transformers.AutoModelForCTC.from_pretrained(source).to("cuda", dtype)
    return partial(transcribe_with_ctc_model, network, transformers.Wav2Vec2Processor.from_pretrained(source))


def time_recognition(sources, precisions, clip_counts, rounds):
    print("| Model | Precision | Clips | Audio | Ours | transformers (best batch size) | Ratio |")
    print("|---|---|--:|--:|--:|--:|--:|")
    random = np.random.default_rng(0)

    def draw_arguments(clips_by_round, round_index):
        """Each contender gets its own lengths, or it would reuse the plans that cuDNN made for another."""
        return ([clip[: len(clip) - random.integers(1600)] for clip in clips_by_round[round_index]],)

    for model, source in sources.items():
        for precision in precisions:
            ours = ffas_fast.Transcriber(source, device="cuda", precision=precision, language="en")
            peer = load_peer(model, source, getattr(torch, precision))
            for count in clip_counts:
                peers = {size: partial(peer, batch_size=size) for size in BATCH_SIZES if count // 32 <= size <= count}
                round_count = max(rounds, 24 // count)  # short calls vary more, and cost little
                clips_by_round = [draw_clips(count, random) for _ in range(1 + round_count)]
                contenders = {"ours": partial(ours, sample_rate=SAMPLE_RATE)} | peers
                seconds = time_contenders(contenders, partial(draw_arguments, clips_by_round), round_count)
                audio = statistics.median(sum(map(len, clips)) for clips in clips_by_round[1:]) / SAMPLE_RATE
                best = min(peers, key=seconds.get)
                times = format_time(seconds["ours"]), f"{format_time(seconds[best])} ({best})"
                print_row(model, precision, count, f"{audio:,.0f} s", *times, f"{seconds[best] / seconds['ours']:.1f}x")


def time_loading(sources, precisions):
    """Loading and one short transcript in a new process: first with an empty Triton cache, then with a full one."""
    print("| Model | Precision | First load | Later loads | Imports and CUDA start, before either |")
    print("|---|---|--:|--:|--:|")
    for model, source in sources.items():
        for precision in precisions:
            with tempfile.TemporaryDirectory() as cache_directory:
                command = [sys.executable, "-c", _LOAD_SCRIPT, source, precision]
                run = partial(subprocess.check_output, command, env=os.environ | {"TRITON_CACHE_DIR": cache_directory})
                (_, first), (imports, later) = (map(float, run().split()) for _ in range(2))
            print_row(model, precision, *(f"{seconds:.1f} s" for seconds in (first, later, imports)))


def time_signal_metrics(rounds):
    from torchmetrics.functional import audio as peer

    from ffas_fast.compat.torchmetrics.functional import audio as ours

    print("| Metric, on CUDA tensors | Batch | Ours | torchmetrics | Ratio |")
    print("|---|---|--:|--:|--:|")
    metrics = {
        "SI-SDR": ("scale_invariant_signal_distortion_ratio", ()),
        "SNR": ("signal_noise_ratio", ()),
        "SDR": ("signal_distortion_ratio", ()),
        "STOI": ("short_time_objective_intelligibility", (SAMPLE_RATE,)),
    }
    for count in 16, 256:
        target, estimate = (torch.tensor(signals, device="cuda") for signals in inputs.make_excerpts(count, 4))
        for label, (name, options) in metrics.items():
            contenders = {"ours": getattr(ours, name), "peer": getattr(peer, name)}
            arguments = (estimate, target, *options)
            seconds = time_contenders(contenders, lambda _, arguments=arguments: arguments, rounds)
            ratio = f"{seconds['peer'] / seconds['ours']:.2f}x"
            print_row(label, f"{count} of 4 s", format_time(seconds["ours"]), format_time(seconds["peer"]), ratio)


@click.command(help=__doc__)
@click.argument("tables", nargs=-1, type=click.Choice(["recognition", "loading", "signals"]))
@click.option("--random-weights", is_flag=True, help="Time the same architectures without downloading their weights.")
@click.option("--model", "models", multiple=True, default=MODELS, type=click.Choice(MODELS), show_default=True)
@click.option("--precision", "precisions", multiple=True, default=["float32", "float16", "bfloat16"], show_default=True)
@click.option("--clips", "clip_counts", multiple=True, default=[1, 8, 280], show_default=True)
@click.option("--rounds", default=5, show_default=True)
def main(tables, random_weights, models, precisions, clip_counts, rounds):
    # Equal precision: by default cuDNN rounds float32 convolutions to TF32.
    torch.backends.cudnn.conv.fp32_precision = "ieee"
    # cuDNN's attention would plan for every new length, and slow transformers down.
    torch.backends.cuda.enable_cudnn_sdp(False)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, transformers {transformers.__version__}")
    with tempfile.TemporaryDirectory() as directory:
        sources = {
            model: str(Path(directory, model)) if random_weights else get_checkpoint_name(model) for model in models
        }
        if random_weights and tables != ("signals",):
            for model, source in sources.items():
                save_random_checkpoint(model, source)
        printers = {
            "recognition": partial(time_recognition, sources, precisions, clip_counts, rounds),
            "loading": partial(
                time_loading, {name: sources[name] for name in models if name in CTC_MODELS}, precisions
            ),
            "signals": partial(time_signal_metrics, rounds),
        }
        for table in tables or printers:
            print()
            printers[table]()


if __name__ == "__main__":
    main()
