"""Audio metrics that keep the mean score over batches and processes.

Beyond torchmetrics' arguments, `update` takes the `lengths` of a padded batch, and each class takes `on_error`.
With `"nan"`, a signal that cannot be scored is left out of the mean, and counted in the state `failed`.
"""

from typing import Any

import torch
from torch import Tensor

from ffas_fast.audio.dnsmos_networks import load_networks
from ffas_fast.audio.pesq import import_pesq, validate_mode
from ffas_fast.audio.scores import OnError, check_on_error
from ffas_fast.batch.audio import validate_sample_rate
from ffas_fast.compat.torchmetrics.base import SummedMetric, check_no_gradients
from ffas_fast.compat.torchmetrics.functional import audio as functional

__all__ = [
    "DeepNoiseSuppressionMeanOpinionScore",
    "PerceptualEvaluationSpeechQuality",
    "ShortTimeObjectiveIntelligibility",
    "SignalDistortionRatio",
    "SpeechReverberationModulationEnergyRatio",
]


class _MeanScore(SummedMetric):
    higher_is_better = True
    total: Tensor
    failed: Tensor

    def __init__(
        self, sum_name: str, zero: Tensor, *settings: object, on_error: OnError = "raise", **kwargs: Any
    ) -> None:
        super().__init__((*settings, on_error), **kwargs)
        check_on_error(on_error)
        self.on_error, self._sum_name = on_error, sum_name
        self._add_sum(sum_name, zero)
        self._add_sum("total")
        self._add_sum("failed")

    def _add_scores(self, scores: Tensor) -> None:
        summed = getattr(self, self._sum_name)
        by_signal = scores.reshape(-1, summed.numel())
        scored = by_signal[~by_signal[:, 0].isnan()]
        setattr(self, self._sum_name, summed + scored.sum(dim=0).reshape(summed.shape).to(summed))
        self.total += len(scored)
        self.failed += len(by_signal) - len(scored)

    def compute(self) -> Tensor:
        summed: Tensor = getattr(self, self._sum_name)
        return summed / self.total


class ShortTimeObjectiveIntelligibility(_MeanScore):
    """Mean STOI, or ESTOI if `extended`.

    >>> noise = torch.randn(2, 16000, generator=torch.Generator().manual_seed(0))
    >>> ShortTimeObjectiveIntelligibility(16000)(noise / 2, noise).round(decimals=4)
    tensor(1.)
    """

    plot_lower_bound, plot_upper_bound = 0.0, 1.0

    def __init__(self, fs: int, extended: bool = False, **kwargs: Any) -> None:
        super().__init__("sum_estoi" if extended else "sum_stoi", torch.tensor(0.0), fs, extended, **kwargs)
        self.fs, self.extended = validate_sample_rate(fs), extended

    def update(self, preds: Tensor, target: Tensor, *, lengths: Any = None) -> None:
        self._add_scores(
            functional.short_time_objective_intelligibility(
                preds, target, self.fs, self.extended, lengths=lengths, on_error=self.on_error
            )
        )


class PerceptualEvaluationSpeechQuality(_MeanScore):
    """Mean PESQ. Needs the `pesq` extra."""

    plot_lower_bound, plot_upper_bound = -0.5, 4.5

    def __init__(self, fs: int, mode: str, n_processes: int = 1, **kwargs: Any) -> None:
        super().__init__("sum_pesq", torch.tensor(0.0), fs, mode, **kwargs)
        import_pesq()
        self.fs, self.mode, self.n_processes = fs, validate_mode(mode, fs), n_processes  # type: ignore[arg-type]

    def update(self, preds: Tensor, target: Tensor, *, lengths: Any = None) -> None:
        self._add_scores(
            functional.perceptual_evaluation_speech_quality(
                preds, target, self.fs, self.mode, False, self.n_processes, lengths=lengths, on_error=self.on_error
            )
        )


class SignalDistortionRatio(_MeanScore):
    """Mean SDR in dB. It has no gradient, so calling it on input that requires one is an error."""

    def __init__(
        self,
        use_cg_iter: int | None = None,
        filter_length: int = 512,
        zero_mean: bool = False,
        load_diag: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__("sum_sdr", torch.tensor(0.0), filter_length, zero_mean, load_diag, **kwargs)
        self.use_cg_iter, self.filter_length = use_cg_iter, filter_length
        self.zero_mean, self.load_diag = zero_mean, load_diag

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        check_no_gradients("SDR", *args, *kwargs.values())
        return super().forward(*args, **kwargs)

    def update(self, preds: Tensor, target: Tensor, *, lengths: Any = None) -> None:
        options = self.use_cg_iter, self.filter_length, self.zero_mean, self.load_diag
        self._add_scores(
            functional.signal_distortion_ratio(
                preds.detach(), target.detach(), *options, lengths=lengths, on_error=self.on_error
            )
        )


class SpeechReverberationModulationEnergyRatio(_MeanScore):
    """Mean SRMR. It has no gradient, so calling it on input that requires one is an error."""

    def __init__(
        self,
        fs: int,
        n_cochlear_filters: int = 23,
        low_freq: float = 125,
        min_cf: float = 4,
        max_cf: float | None = None,
        norm: bool = False,
        fast: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__("msum", torch.tensor(0.0), fs, n_cochlear_filters, low_freq, min_cf, max_cf, norm, **kwargs)
        functional.check_exact_srmr(fast)
        self.fs, self.n_cochlear_filters, self.low_freq = validate_sample_rate(fs), n_cochlear_filters, low_freq
        self.min_cf, self.max_cf, self.norm = min_cf, max_cf, norm

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        check_no_gradients("SRMR", *args, *kwargs.values())
        return super().forward(*args, **kwargs)

    def update(self, preds: Tensor, *, lengths: Any = None) -> None:
        options = self.n_cochlear_filters, self.low_freq, self.min_cf, self.max_cf, self.norm
        self._add_scores(
            functional.speech_reverberation_modulation_energy_ratio(
                preds.detach(), self.fs, *options, lengths=lengths, on_error=self.on_error
            )
        )


class DeepNoiseSuppressionMeanOpinionScore(_MeanScore):
    """The means of P.808, SIG, BAK and OVRL. Needs the `dnsmos` extra."""

    plot_lower_bound, plot_upper_bound = 0.0, 5.0

    def __init__(
        self,
        fs: int,
        personalized: bool,
        device: str | None = None,
        num_threads: int | None = None,
        cache_sessions: bool = True,
        *,
        skip_windows: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__("sum_dnsmos", torch.zeros(4, dtype=torch.float64), fs, personalized, skip_windows, **kwargs)
        load_networks(bool(personalized))  # a missing extra raises here, not after the first epoch
        self.fs, self.personalized, self.num_threads = validate_sample_rate(fs), personalized, num_threads
        self.skip_windows = skip_windows

    def update(self, preds: Tensor, *, lengths: Any = None) -> None:
        self._add_scores(
            functional.deep_noise_suppression_mean_opinion_score(
                preds,
                self.fs,
                self.personalized,
                None,
                self.num_threads,
                skip_windows=self.skip_windows,
                lengths=lengths,
                on_error=self.on_error,
            )
        )
