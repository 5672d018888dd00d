"""The table of audio metrics. One entry here is all that `evaluate`, `ffas audio`, its help and the warm-up need.

This module imports neither NumPy nor Numba, so that help is quick. A family is imported when it is first used.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.jobs.comparison.metric import Direction, Metric

type MetricFunction = Callable[[Any, Any, Any], float]
"""A user's own metric, of `(reference, estimate, sample_rate)`."""


class Extra(NamedTuple):
    """An optional dependency."""

    name: str
    modules: tuple[str, ...]


class ErrorRate(NamedTuple):
    """A rate that is pooled from counts, and the names of those counts' columns."""

    unit: Literal["word", "char"]
    edits: str
    length: str


@dataclass(frozen=True)
class AudioMetric(Metric):
    """One metric. It has a `metric_group`, an `error_rate` or a user's `function`."""

    metric_group: str = ""
    """As "module:function" in `ffas_fast.audio`. See `ffas_fast.audio.metric_group`."""
    error_rate: ErrorRate | None = None
    function: MetricFunction | None = None
    needs_reference: bool = True
    needs_mixture: bool = False
    needs_sources: bool = False
    """It is defined only where an item has several."""
    needs_rate: bool = True
    min_rate: int = 0
    fixed_rates: tuple[int, ...] = ()
    """If there are any, audio is resampled down to the highest that it reaches."""
    narrowband_form: str = ""
    """The metric to advise where the rate is too low."""
    level: Literal["relative", "absolute"] | None = None
    """Whether it depends on how the two signals' levels compare, or on the level itself."""
    depends_on_rate: bool = False
    """Whether its scale changes with its working rate, so that files of two rates have no common mean."""
    silence_value: float | None = None
    """What silence scores, if that is not the worse of `limits`."""
    penalises_silence: bool = True
    """False leaves a silent or non-finite estimate as the metric's function scores or fails it."""
    extra: Extra | None = None
    note: str = ""
    """Shown once under a table that has the metric."""

    @property
    def worst_value(self) -> float:
        """What a silent or non-finite estimate scores. NaN, where there is no bound, leaves the system no mean."""
        bound = self.limits[self.better == "lower"] if self.silence_value is None else self.silence_value
        return bound if math.isfinite(bound) else math.nan

    def get_working_rate(self, sample_rate: int) -> int:
        """The rate to which audio is resampled for this metric."""
        if sample_rate < (minimum := min(self.fixed_rates, default=self.min_rate)):
            other = self.narrowband_form
            advice = f"; use {other}" if other and sample_rate >= min(METRICS[other].fixed_rates) else ""
            raise InputError(f"{self.name} needs a sample rate of {minimum} Hz or more, not {sample_rate}{advice}")
        return max((rate for rate in self.fixed_rates if rate <= sample_rate), default=sample_rate)


_PESQ_EXTRA = Extra("pesq", ("pesq",))
_FROM_ZERO = 0.0, math.inf

_ratio = partial(AudioMetric, number_format=".2f", metric_group="ratios:compute_metric_group", needs_rate=False)
_distance = partial(_ratio, number_format=".4g", better="lower", limits=_FROM_ZERO, level="absolute")
_bss = partial(AudioMetric, number_format=".2f", metric_group="bss:compute_metric_group", needs_rate=False)
_improvement = partial(_bss, metric_group="separation:compute_improvement_group", needs_mixture=True)
_intelligibility = partial(
    AudioMetric,
    number_format=".4f",
    metric_group="intelligibility:compute_metric_group",
    limits=(-1.0, 1.0),
    silence_value=0.0,
)
_pesq = partial(
    AudioMetric,
    number_format=".3f",
    metric_group="pesq:compute_metric_group",
    limits=(0.999, 4.644),
    fixed_rates=(8000, 16_000),
    extra=_PESQ_EXTRA,
)
_composite = partial(
    _pesq,
    metric_group="composite:compute_metric_group",
    limits=(1.0, 5.0),
    depends_on_rate=True,
    level="absolute",
    note="CSIG, CBAK and COVL follow Hu and Loizou; the script of CMGAN and MP-SENet scores about 0.1 higher.",
)
_distortion = partial(
    AudioMetric,
    number_format=".2f",
    metric_group="distortion:compute_metric_group",
    better="lower",
    limits=_FROM_ZERO,
    depends_on_rate=True,
)
_spectral = partial(
    AudioMetric, number_format=".3f", better="lower", limits=_FROM_ZERO, level="absolute", depends_on_rate=True
)
_dnsmos = partial(
    AudioMetric,
    number_format=".3f",
    metric_group="dnsmos:compute_metric_group",
    limits=(0.0, 5.0),
    needs_reference=False,
    min_rate=16_000,
    level="absolute",
    extra=Extra("dnsmos", ("onnx", "onnxruntime", "speechmos")),
    note="DNSMOS depends on level, and hears audio at 16 kHz: higher rates are resampled for it.",
)
_recognition = partial(AudioMetric, number_format=".2%", better="lower", limits=_FROM_ZERO)

METRICS = {
    metric.name: metric
    for metric in (
        _ratio("si_sdr", "SI-SDR"),
        _ratio("sd_sdr", "SD-SDR", level="relative"),
        _ratio("snr", "SNR", level="relative"),
        _ratio("srr", "SRR", level="relative"),
        _distance("l2", "L2"),
        _distance("linf", "Linf"),
        _bss("sdr", "SDR"),
        _bss("sir", "SIR", needs_sources=True),
        _bss("sar", "SAR", needs_sources=True),
        _improvement("si_sdri", "SI-SDRi"),
        _improvement("sdri", "SDRi"),
        _intelligibility("stoi", "STOI"),
        _intelligibility("estoi", "ESTOI"),
        _pesq(
            "pesq",
            "PESQ",
            depends_on_rate=True,
            note="PESQ is wideband for audio of 16 kHz or more, and otherwise narrowband.",
        ),
        _pesq("pesq_wb", "PESQ-WB", fixed_rates=(16_000,), narrowband_form="pesq_nb"),
        _pesq("pesq_nb", "PESQ-NB"),
        _composite("csig", "CSIG"),
        _composite("cbak", "CBAK"),
        _composite("covl", "COVL"),
        _distortion("ssnr", "SSNR", better="higher", limits=(-10.0, 35.0), level="relative", depends_on_rate=False),
        _distortion("llr", "LLR", number_format=".3f", limits=(0.0, 2.0)),
        _distortion("wss", "WSS", min_rate=8000, level="absolute"),
        _distortion("fwssnr", "fwSSNR", better="higher", limits=(-10.0, 35.0), min_rate=8000),
        _distortion("cepstral_distance", "CD", number_format=".3f", limits=(0.0, 10.0)),
        _spectral("lsd", "LSD", metric_group="lsd:compute_metric_group"),
        _spectral(
            "mcd",
            "MCD",
            metric_group="mcd:compute_metric_group",
            fixed_rates=(8000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000),
        ),
        _spectral("mel_distance", "Mel distance", metric_group="codec_distances:compute_metric_group"),
        _spectral("stft_distance", "STFT distance", metric_group="codec_distances:compute_metric_group"),
        AudioMetric(
            "srmr",
            "SRMR",
            ".3f",
            metric_group="srmr:compute_metric_group",
            limits=_FROM_ZERO,
            needs_reference=False,
            depends_on_rate=True,
        ),
        _dnsmos("dnsmos_sig", "DNSMOS-SIG"),
        _dnsmos("dnsmos_bak", "DNSMOS-BAK"),
        _dnsmos("dnsmos_ovrl", "DNSMOS-OVRL"),
        _dnsmos("dnsmos_p808", "DNSMOS-P808"),
        _recognition("asr_wer", "WER", error_rate=ErrorRate("word", "word_errors", "words")),
        _recognition("asr_cer", "CER", error_rate=ErrorRate("char", "character_errors", "characters")),
    )
}
PRESETS = {
    "voicebank": ("pesq_wb", "csig", "cbak", "covl", "ssnr", "stoi"),
    "reverb": ("cepstral_distance", "llr", "fwssnr", "srmr", "pesq"),
    "urgent": ("pesq", "estoi", "sdr", "lsd", "mcd"),
    "codec": ("mel_distance", "stft_distance", "pesq", "stoi", "si_sdr"),
    "composite": ("csig", "cbak", "covl"),
    "signal_ratios": ("si_sdr", "sd_sdr", "snr", "srr", "l2", "linf"),
    "intelligibility": ("stoi", "estoi"),
    "dnsmos": ("dnsmos_sig", "dnsmos_bak", "dnsmos_ovrl", "dnsmos_p808"),
}
DEFAULT = "si_sdr", "stoi", "estoi"
DEFAULT_WITHOUT_REFERENCE = ("srmr",)
DEFAULT_FOR_SEPARATION = "si_sdr", "si_sdri", "sdr", "sdri", "sir", "sar"
"""Without a mixture, those that need none."""
RECOGNITION = tuple(metric for metric in METRICS.values() if metric.error_rate)


def resolve_metrics(metrics: str | MetricFunction | Iterable[str | MetricFunction]) -> tuple[AudioMetric, ...]:
    """The metrics in the order given, with presets replaced by their members."""
    if isinstance(metrics, str):
        metrics = metrics.replace(",", " ").split()
    selected: dict[str, AudioMetric] = {}
    for argument in metrics if isinstance(metrics, Iterable) else [metrics]:
        for metric in _look_up_metrics(argument) if isinstance(argument, str) else [_wrap_user_function(argument)]:
            if (first := selected.setdefault(metric.name, metric)) is not metric and first != metric:
                raise InputError(f"two metrics are named {metric.name!r}; give the function another __name__")
    if not selected:
        raise InputError("metrics is empty")
    return tuple(selected.values())


def _look_up_metrics(argument: str) -> list[AudioMetric]:
    name = argument.lower().replace("-", "_")
    if name in METRICS or name in PRESETS:
        return [METRICS[member] for member in PRESETS.get(name, [name])]
    known_names = [*METRICS, *PRESETS]
    # Names one letter apart are often different metrics, so only the same letters earn a hint.
    hint = "".join(f" (did you mean {other}?)" for other in known_names if _sort_letters(other) == _sort_letters(name))
    raise InputError(f"unknown metric {argument!r}{hint}; choose from {', '.join(known_names)}")


def _sort_letters(name: str) -> list[str]:
    return sorted(name.replace("_", ""))


def _wrap_user_function(function: Any) -> AudioMetric:
    if isinstance(function, AudioMetric):
        return function
    if not callable(function) or isinstance(function, type):
        raise InputTypeError(
            f'metrics must be names, such as "stoi", or functions of (reference, estimate, sample_rate), '
            f"not {function!r:.80}"
        )
    name = str(getattr(function, "__name__", type(function).__name__))
    higher = getattr(function, "higher_is_better", None)
    better: Direction = None if higher is None else "higher" if higher else "lower"
    return AudioMetric(name, name, ".4g", function=function, better=better, needs_reference=False, needs_rate=False)
