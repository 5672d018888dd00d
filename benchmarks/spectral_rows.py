"""The metrics of dereverberation, codec and challenge papers, on 4 s clips of speech with real noise."""

import importlib
import sys
import types
from functools import partial

import librosa
import numpy as np
import pystoi
import soxr
import torch
from fastdtw import fastdtw
from scipy.spatial.distance import euclidean

import ffas_fast
from benchmarks import inputs
from benchmarks.audio_rows import wrap_float64
from benchmarks.row import Row, make_call, make_loop
from ffas_fast.reference import distortion as distortion_reference
from ffas_fast.reference import mel_cepstrum as mcd_reference
from ffas_fast.reference import modulation as srmr_reference
from ffas_fast.reference import spectral as spectral_reference
from ffas_fast.reference.mel_cepstrum import FRAME, HOP, ORDER_AND_ALPHA
from ffas_fast.reference.spectral import SCALES, match_gain

# pysptk imports pkg_resources, which setuptools no longer has, only to find its example files.
sys.modules.setdefault("pkg_resources", types.ModuleType("pkg_resources"))
pysptk = importlib.import_module("pysptk")


def compute_librosa_lsd(reference, estimate, sample_rate):
    stft = partial(librosa.stft, n_fft=int(0.032 * sample_rate), hop_length=int(0.016 * sample_rate))
    clean, processed = abs(stft(reference)), abs(stft(match_gain(reference, estimate)))
    return np.sqrt(np.mean(np.log((clean / (processed + 1e-8)) ** 2 + 1e-8) ** 2, axis=0)).mean()


def compute_sptk_mcd(reference, estimate, sample_rate):
    window, (order, alpha) = pysptk.sptk.hamming(FRAME), ORDER_AND_ALPHA[sample_rate]
    framed = (
        np.lib.stride_tricks.sliding_window_view(signal, FRAME)
        for signal in (reference, match_gain(reference, estimate))
    )
    clean, processed = (pysptk.mcep(frames[::HOP] * window, order, alpha, etype=1, eps=1e-6) for frames in framed)
    rows, columns = np.transpose(fastdtw(clean, processed, dist=euclidean)[1])
    return 10 / np.log(10) * np.sqrt(2) * np.linalg.norm(clean[rows] - processed[columns], axis=1).mean()


def prepare_torch_distance(references, estimates, sample_rate, mel):
    """The call to time on `(batch, time)` arrays, with its windows and filters made beforehand."""
    signals = torch.from_numpy(references), torch.from_numpy(estimates)
    scales = [
        (torch.hann_window(length), torch.from_numpy(librosa.filters.mel(sr=sample_rate, n_fft=length, n_mels=bands)))
        for length, bands in SCALES
    ]

    def compute_distance():
        total = 0
        for window, filters in scales:
            clean, processed = (
                torch.stft(signal, len(window), window=window, return_complex=True).abs() for signal in signals
            )
            if mel:
                clean, processed = filters @ clean, filters @ processed
            levels = clean.clamp(1e-5).pow(2).log10() - processed.clamp(1e-5).pow(2).log10()
            total += levels.abs().mean(dim=(1, 2)) + (clean - processed).abs().mean(dim=(1, 2))
        return total

    return compute_distance


PYSTOI = {"one STOI by pystoi": make_loop(pystoi.stoi, 16_000)}


def make_clips(count, rate=16_000):
    signals = inputs.make_excerpts(count, 4)
    if rate == 16_000:
        return signals
    return tuple(np.array([soxr.resample(clip, 16_000, rate) for clip in signal]) for signal in signals)


def make_pair_row(name, reference_module, count, peers, target, rate=16_000, **options):
    return Row(
        f"`{name}`, {count} pairs of 4 s at {rate // 1000} kHz",
        partial(make_clips, count, rate),
        make_call(getattr(ffas_fast, name), rate),
        peers,
        wrap_float64(make_loop(getattr(reference_module, name), rate)),
        target=target,
        tolerance=1e-3,
        **options,
    )


def wrap_estimates_only(contender):
    return lambda references, estimates: contender(estimates)


def make_srmr_row(count, peers, target, **options):
    ours = wrap_estimates_only(make_call(ffas_fast.srmr, 16_000))
    return Row(f"`srmr`, {count} clips of 4 s", partial(make_clips, count), ours, peers, target=target, **options)


ROWS = [
    *(
        make_pair_row(
            "mcd",
            mcd_reference,
            8,
            {"pysptk and fastdtw": wrap_float64(make_loop(compute_sptk_mcd, rate))},
            40,
            rate,
            reference_items=1,
        )
        for rate in (16_000, 48_000)
    ),
    # The targets are 20 times pysepm, which takes 1.0 and 1.2 times as long as pystoi.
    make_pair_row("fwssnr", distortion_reference, 48, PYSTOI, 20, peers_agree=False),
    make_pair_row("cepstral_distance", distortion_reference, 48, PYSTOI, 16.7, peers_agree=False),
    make_srmr_row(48, PYSTOI, 1, peers_agree=False),
    make_srmr_row(
        8,
        {"SciPy (reference implementation)": wrap_float64(wrap_estimates_only(make_loop(srmr_reference.srmr, 16_000)))},
        8,
        tolerance=0.005,
    ),
    make_pair_row("lsd", spectral_reference, 128, {"librosa and NumPy": make_loop(compute_librosa_lsd, 16_000)}, 5),
    *(
        make_pair_row(
            name,
            spectral_reference,
            64,
            {"torch, batched": partial(prepare_torch_distance, sample_rate=16_000, mel=mel)},
            4,
        )
        for name, mel in (("mel_distance", True), ("stft_distance", False))
    ),
]
