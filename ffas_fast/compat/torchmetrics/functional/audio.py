"""Each signal's score in one batch, with the shapes, types and devices that torchmetrics returns.

Beyond torchmetrics' arguments, each function takes `lengths` and `on_error`, as the library's own do.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics.functional.audio import signal_distortion_ratio as regularised_sdr

import ffas_fast
from ffas_fast.audio.dnsmos import measure_dnsmos
from ffas_fast.audio.scores import OnError, check_on_error
from ffas_fast.batch.audio import validate_signals
from ffas_fast.compat.torchmetrics.base import check_no_gradients, check_same_shape
from ffas_fast.errors import InputError


def short_time_objective_intelligibility(
    preds: Tensor,
    target: Tensor,
    fs: int,
    extended: bool = False,
    keep_same_device: bool = False,
    *,
    lengths: Any = None,
    on_error: OnError = "raise",
) -> Tensor:
    """STOI, or ESTOI if `extended`."""
    check_same_shape(preds, target)
    scores = (ffas_fast.estoi if extended else ffas_fast.stoi)(target, preds, fs, lengths=lengths, on_error=on_error)
    return torch.tensor(scores, dtype=torch.float64, device=preds.device if keep_same_device else "cpu")


def perceptual_evaluation_speech_quality(
    preds: Tensor,
    target: Tensor,
    fs: int,
    mode: str,
    keep_same_device: bool = False,
    n_processes: int = 1,
    *,
    lengths: Any = None,
    on_error: OnError = "raise",
) -> Tensor:
    """PESQ, in mode `"wb"` or `"nb"`. A batch of any shape gives one dimension of scores."""
    check_same_shape(preds, target)
    options: dict[str, Any] = {"mode": mode, "threads": max(n_processes, 1), "lengths": lengths, "on_error": on_error}
    scores = ffas_fast.pesq(target, preds, fs, **options)
    tensor = torch.tensor(scores, dtype=torch.float32, device=preds.device if keep_same_device else "cpu")
    return tensor.flatten() if tensor.ndim else tensor


def signal_distortion_ratio(
    preds: Tensor,
    target: Tensor,
    use_cg_iter: int | None = None,
    filter_length: int = 512,
    zero_mean: bool = False,
    load_diag: float | None = None,
    *,
    lengths: Any = None,
    on_error: OnError = "raise",
) -> Tensor:
    """BSS-eval's SDR in dB. The filter is always solved for exactly, so `use_cg_iter` changes nothing.

    `load_diag` defines another ratio, one that silent targets have too, and torchmetrics itself computes that.
    """
    check_same_shape(preds, target)
    check_no_gradients("SDR", preds, target)
    if load_diag:
        if lengths is not None:
            raise InputError("lengths cannot be used with load_diag; leave out one of them")
        return regularised_sdr(preds, target, None, filter_length, zero_mean, load_diag)
    references: Any = _subtract_means(target, "target", lengths) if zero_mean else target
    estimates: Any = _subtract_means(preds, "preds", lengths) if zero_mean else preds
    scores = ffas_fast.sdr(references, estimates, filter_length=filter_length, lengths=lengths, on_error=on_error)
    dtype = torch.float64 if preds.dtype == torch.float64 else torch.float32
    return torch.tensor(scores, dtype=dtype, device=preds.device)


def speech_reverberation_modulation_energy_ratio(
    preds: Tensor,
    fs: int,
    n_cochlear_filters: int = 23,
    low_freq: float = 125,
    min_cf: float = 4,
    max_cf: float | None = None,
    norm: bool = False,
    fast: bool = False,
    *,
    lengths: Any = None,
    on_error: OnError = "raise",
) -> Tensor:
    """SRMR. One signal gives a tensor of one score."""
    check_exact_srmr(fast)
    check_no_gradients("SRMR", preds)
    scores = ffas_fast.srmr(
        preds,
        fs,
        n_cochlear_filters=n_cochlear_filters,
        low_freq=low_freq,
        min_cf=min_cf,
        max_cf=max_cf,
        norm=norm,
        lengths=lengths,
        on_error=on_error,
    )
    return torch.tensor(np.atleast_1d(scores), device=preds.device)


def deep_noise_suppression_mean_opinion_score(
    preds: Tensor,
    fs: int,
    personalized: bool,
    device: str | None = None,
    num_threads: int | None = None,
    cache_session: bool = True,
    *,
    skip_windows: bool = False,
    lengths: Any = None,
    on_error: OnError = "raise",
) -> Tensor:
    """P.808, SIG, BAK and OVRL along a last axis. Other rates are resampled to 16 kHz.

    The networks always run on the CPU and stay loaded, so `device` and `cache_session` change nothing.
    `skip_windows=True` omits the windows of a clip of 17 s or more that torchmetrics omits; see `ffas_fast.dnsmos`.
    """
    check_on_error(on_error)
    clips = validate_signals(preds, "preds", lengths)
    scores = measure_dnsmos(
        clips, fs, personalized=personalized, skip_windows=skip_windows, threads=num_threads or None
    )
    sig, bak, ovrl, p808 = (metric_scores.to_result("DNSMOS", clips.shape, on_error) for metric_scores in scores)
    return torch.from_numpy(np.stack([p808, sig, bak, ovrl], axis=-1))


def check_exact_srmr(fast: bool) -> None:
    if fast:
        raise InputError("fast=True is an approximation that this SRMR lacks; leave it out for the exact score")


def _subtract_means(audio: Tensor, name: str, lengths: Any) -> Any:
    """Subtract each signal's mean, computed without its padding."""
    clips = validate_signals(audio, name, lengths)
    centred = np.zeros((len(clips), audio.shape[-1]))
    for index, row in enumerate(centred):
        samples = clips.get_samples(index)
        row[: len(samples)] = samples - samples.sum() / max(len(samples), 1)
    return centred.reshape(audio.shape)
