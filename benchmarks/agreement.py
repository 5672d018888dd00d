"""Print each signal metric's largest difference from the usual package: `python -m benchmarks.agreement`."""

import csv
import warnings

import numpy as np
import pesq
import pystoi
import soxr
import torch
from mir_eval.separation import bss_eval_sources
from torchmetrics.functional.audio import (
    permutation_invariant_training,
    scale_invariant_signal_distortion_ratio,
    signal_noise_ratio,
)

import ffas_fast
from benchmarks import inputs
from tests.corpora import read_measured_voicebank, read_voicebank

STORED_SOURCES = {
    **dict.fromkeys(["llr", "fwssnr", "cepstral_distance"], "pysepm"),
    "srmr": "torchmetrics",
    **dict.fromkeys(["lsd", "mcd"], "the URGENT challenge's script"),
    **dict.fromkeys(["mel_distance", "stft_distance"], "descript-audiotools"),
}


def print_difference(metric, source, actual, expected):
    print(f"| {metric} | {source} | {np.abs(np.subtract(actual, expected)).max():.0e} |")


def read_stored_scores(name):
    """The rows of the noisy files, then those of the enhanced ones."""
    with (inputs.DATA / "voicebank" / name).open() as table:
        rows = [row for row in csv.DictReader(table) if row["system"] in ("noisy", "enhanced")]
    return sorted(rows, key=lambda row: (row["system"] != "noisy", row["file"]))


def main():
    warnings.simplefilter("ignore", FutureWarning)
    systems = [read_voicebank(inputs.DATA, system, "float64") for system in ("noisy", "enhanced")]
    pair = [first + second for first, second in zip(*systems, strict=True)]
    pairs = [*zip(*pair, strict=True)]
    for actual, expected in (
        (ffas_fast.si_sdr, scale_invariant_signal_distortion_ratio),
        (ffas_fast.snr, signal_noise_ratio),
    ):
        print_difference(
            actual.__name__,
            "torchmetrics, float64",
            actual(*pair),
            [expected(*map(torch.tensor, item[::-1])) for item in pairs],
        )
    print_difference("sdr", "mir_eval", ffas_fast.sdr(*pair), [bss_eval_sources(*item)[0][0] for item in pairs])
    mixtures = inputs.make_mixtures(12)
    print_difference(
        "bss_eval", "mir_eval", ffas_fast.bss_eval(*mixtures), np.stack([*map(bss_eval_sources, *mixtures)], axis=1)
    )
    best, _ = permutation_invariant_training(
        *map(torch.tensor, mixtures[::-1]), scale_invariant_signal_distortion_ratio
    )
    print_difference(
        "separation", "torchmetrics, float64", ffas_fast.separation(*mixtures).si_sdr.mean(axis=1), best.numpy()
    )
    for metric in ffas_fast.stoi, ffas_fast.estoi:
        actual, expected = [], []
        for rate in 8000, 16_000, 44_100, 48_000:
            resampled = [[soxr.resample(clip, 16_000, rate) for clip in clips] for clips in pair]
            actual += [*metric(*resampled, rate)]
            expected += [pystoi.stoi(*item, rate, metric is ffas_fast.estoi) for item in zip(*resampled, strict=True)]
        print_difference(metric.__name__, "pystoi", actual, expected)
    print_difference("pesq", "pesq", ffas_fast.pesq(*pair, 16_000), [pesq.pesq(16_000, *item) for item in pairs])
    rows = read_stored_scores("composite.csv")
    scores = {name: getattr(ffas_fast, name)(*pair, 16_000) for name in ("ssnr", "wss")}
    for name, values in (scores | ffas_fast.composite(*pair, 16_000)._asdict()).items():
        print_difference(name, "pysepm", values, [float(row[name]) for row in rows])
    measured = [read_measured_voicebank(inputs.DATA, system) for system in ("noisy", "enhanced", "reverberant")]
    rows, *pair = ([item for part in parts for item in part] for parts in zip(*measured, strict=True))
    report = ffas_fast.evaluate(*pair, sample_rate=16_000, metrics=list(STORED_SOURCES))
    for name, source in STORED_SOURCES.items():
        print_difference(name, source, report[name], [float(row[name]) for row in rows])


if __name__ == "__main__":
    main()
