"""Wav2Vec2 with its real checkpoint, on the CPU. `benchmarks.whisper` and `benchmarks.gpu` time the rest."""

import io
import os
import warnings
from functools import cache, partial

import numpy as np
import onnxruntime
import pesq
import pystoi
import soxr
import torch
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

import ffas_fast
from benchmarks import inputs
from benchmarks.audio_rows import compute_numpy_ratios
from benchmarks.recognition_peers import transcribe_with_ctc_model
from benchmarks.row import Row, make_call
from ffas_fast.asr.backend import BATCH_SECONDS
from ffas_fast.asr.clips import normalize_waveform, read_windows, validate_clips
from ffas_fast.asr.windows import Window

CHECKPOINT = "facebook/wav2vec2-base-960h"


@cache
def load_processor():
    return Wav2Vec2Processor.from_pretrained(CHECKPOINT)


@cache
def load_peer_model():
    return Wav2Vec2ForCTC.from_pretrained(CHECKPOINT).eval()


def bind_ours(clips, **options):
    return partial(ffas_fast.Wav2Vec2(**options), clips, 16_000)


def bind_transformers(clips):
    return partial(transcribe_with_ctc_model, load_peer_model(), load_processor(), clips)


def prepare(clips):
    """All that a transcriber does to 48 kHz audio before its model runs. The clips' first samples are compared."""
    signals = validate_clips(clips, None)
    windows = sorted((Window(index, 0, len(clip), 0) for index, clip in enumerate(clips)), key=lambda w: -w.size)
    return [
        normalize_waveform(samples)[0]
        for samples in read_windows(signals, windows, 48_000, 16_000, 48_000 * BATCH_SECONDS["cpu"])
    ]


def prepare_on_one_thread(clips):
    """The same steps as version 0.1.0 took them."""
    first_samples = []
    for clip in sorted(clips, key=len, reverse=True):
        if not np.isfinite([clip.max(), clip.min()]).all():
            raise ValueError("a clip is not finite")
        samples = soxr.resample(clip, 48_000, 16_000, quality="HQ")
        first_samples.append(((samples - samples.mean()) / np.sqrt(samples.var() + 1e-7))[0])
    return first_samples


@cache
def load_onnx_session():
    graph, options = io.BytesIO(), onnxruntime.SessionOptions()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            load_peer_model(),
            torch.zeros(1, 16_000),
            graph,
            input_names=["audio"],
            dynamic_axes={"audio": {1: "time"}},
            dynamo=False,
        )
    options.intra_op_num_threads = os.cpu_count()
    return onnxruntime.InferenceSession(graph.getvalue(), options)


def bind_onnx_runtime(clips):
    session = load_onnx_session()

    def transcribe(clip):
        values = load_processor()(clip, sampling_rate=16_000, return_tensors="np").input_values
        return load_processor().decode(session.run(None, {"audio": values})[0][0].argmax(-1))

    return lambda: [*map(transcribe, clips)]


@torch.inference_mode()
def evaluate_in_plain_loop(clean, altered):
    """Every metric of `run_perceptual_evaluation` in a loop. The wideband PESQ is the one compared."""
    scores, texts = [], []
    for pair in zip(clean, altered, strict=True):
        scores.append([pesq.pesq(16_000, *pair, mode) for mode in ("wb", "nb")])
        scores[-1] += [pystoi.stoi(*pair, 16_000, extended) for extended in (False, True)] + [
            compute_numpy_ratios(*pair)
        ]
        texts.append(
            [
                load_processor().decode(load_peer_model()(torch.from_numpy(clip)[None]).logits[0].argmax(-1))
                for clip in pair
            ]
        )
    ffas_fast.wer(*zip(*texts, strict=True))
    return [row[0] for row in scores]


def select_noisy_clips(count):
    return (inputs.make_speech_pairs(70)[1][:: 70 // count][:count],)


CLIPS = partial(select_noisy_clips, 10)
ROWS = [
    Row(
        "Wav2Vec2, float32, CPU, 10 clips",
        CLIPS,
        partial(bind_ours, device="cpu"),
        {"transformers, unbatched": bind_transformers},
    ),
    Row(
        "Wav2Vec2, the same, beside ONNX Runtime",
        CLIPS,
        partial(bind_ours, device="cpu"),
        {"ONNX Runtime": bind_onnx_runtime},
        target=1,
    ),
    Row(
        "`run_perceptual_evaluation`, CPU, 8 pairs of 4 s",
        partial(inputs.make_excerpts, 8, 4),
        make_call(lambda *pair: ffas_fast.run_perceptual_evaluation(*pair)["PESQ-Wideband"]),
        {"a plain loop": make_call(evaluate_in_plain_loop)},
    ),
    Row(
        "Preparing 400 s of 48 kHz audio for a model",
        lambda: (inputs.make_speech_pairs(55, 48_000)[1],),
        make_call(prepare),
        {"version 0.1.0's loop": make_call(prepare_on_one_thread)},
        target=1.7,
        tolerance=1e-6,
    ),
]
if torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported():
    ROWS.append(
        Row(
            "Wav2Vec2, bfloat16, CPU, 10 clips",
            CLIPS,
            partial(bind_ours, device="cpu", precision="bfloat16"),
            {"ONNX Runtime, float32": bind_onnx_runtime},
            target=1.7,
            peers_agree=False,
        )
    )
