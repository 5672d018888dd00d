"""`run_perceptual_evaluation`, for scripts written for the VoiceBox analysis utilities."""

import functools
import math
import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

from numpy.typing import ArrayLike

from ffas_fast.asr import Wav2Vec2
from ffas_fast.audio.ratios import measure_ratios
from ffas_fast.audio.scores import OnError, check_on_error
from ffas_fast.batch.arrays import check_label_order
from ffas_fast.batch.audio import Audio, validate_audio_pairs, validate_sample_rate, validate_signals
from ffas_fast.errors import InputError
from ffas_fast.jobs.evaluation.checks import check_requirements
from ffas_fast.jobs.evaluation.evaluate import evaluate
from ffas_fast.jobs.evaluation.metrics import METRICS, ErrorRate, resolve_metrics
from ffas_fast.jobs.evaluation.settings import Settings
from ffas_fast.jobs.running.inference import Transcriber

_LABELS = {
    "l2": "L2-Waveform",
    "linf": "Linf-Waveform",
    "pesq_wb": "PESQ-Wideband",
    "pesq_nb": "PESQ-Narrowband",
    "estoi": "STOI-Extended",
    "stoi": "STOI-Classical",
    "si_sdr": "SI-SDR",
    "sd_sdr": "SD-SDR",
    "snr": "SNR",
    "srr": "SRR",
    "asr_wer": "ASR-WER",
    "asr_cer": "ASR-CER",
}


def run_perceptual_evaluation(
    x: Audio,
    x_adv: Audio,
    batch_size: int = 1,
    device: object = "cpu",
    tag: str | None = None,
    *,
    sample_rate: int = 16000,
    lengths: ArrayLike | None = None,
    transcriber: Transcriber | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Ten signal metrics as lists of floats, then the pooled `ASR-WER` and `ASR-CER`.

    Args:
        x: Clean audio, `(batch, time)` or `(batch, 1, time)`. Its transcript is the ASR reference.
        x_adv: The altered audio, of the same size.
        batch_size: Accepted for existing scripts. Batches are sized by duration, and change no result.
        device: Where the model runs. It is loaded once for each device.
        tag: Prefixes every key with `f"{tag}-"`.
        sample_rate: Below 16000, `PESQ-Wideband` is left out.
        transcriber: Used in place of `facebook/wav2vec2-base-960h` on raw waveforms.
        on_error: `"nan"` gives NaN for an item that cannot be scored, and still scores the rest.
        progress: Show a bar, if stderr is a terminal.

    The keys are the original's, in its order: `L2-Waveform`, `Linf-Waveform`, `PESQ-Wideband`, `PESQ-Narrowband`,
    `STOI-Extended`, `STOI-Classical`, `SI-SDR`, `SD-SDR`, `SNR`, `SRR`, `ASR-WER` and `ASR-CER`. These cases differ:

    - `STOI-Classical` and `STOI-Extended` each hold the score that they name. The original swaps them.
    - Stereo audio, and unequal batch sizes or lengths, are an error before any work.
    - An item that cannot be scored, such as one too short for STOI or PESQ, is an error, never 1e-5 or a negative code.
    - `lengths` keeps padding out of the scores.
    - Identical signals give infinite ratios, since no epsilon is added.
    - int16 and int32 samples are scaled to [-1, 1), with no overflow.
    - At other rates than 8 and 16 kHz, PESQ gets resampled audio, with a warning.

    >>> import numpy as np
    >>> clean = np.random.default_rng(0).normal(size=(1, 32000)) * (np.arange(32000) < 16000)
    >>> transcriber = lambda clips, sample_rate: ["hi"] * len(clips)
    >>> scores = run_perceptual_evaluation(clean, 0.9 * clean, transcriber=transcriber)
    >>> round(scores["SNR"][0], 2), scores["ASR-WER"]
    (20.0, 0.0)
    """
    check_on_error(on_error)
    if not isinstance(batch_size, Integral) or batch_size < 1:
        raise InputError(f"batch_size must be a positive integer, not {batch_size!r}")
    rate = validate_sample_rate(sample_rate)
    check_label_order(x, x_adv, "x and x_adv")
    clean, altered = _validate_mono(x, "x", lengths), _validate_mono(x_adv, "x_adv", lengths)
    if len(clean) != len(altered):
        raise InputError(f"x has {len(clean)} items, but x_adv has {len(altered)}")
    pairs = validate_audio_pairs(clean, altered)
    if on_error == "raise":  # silence and NaN are found at once, before the model is loaded
        measure_ratios(pairs, ["si_sdr"], threads=threads)["si_sdr"].to_result("SI-SDR", pairs.shape, on_error)
    names = tuple(name for name in _LABELS if name != "pesq_wb" or rate >= 16_000)
    check_requirements(Settings(resolve_metrics(names), sample_rate=rate))
    if rate != (pesq_rate := METRICS["pesq_nb"].get_working_rate(rate)):
        warnings.warn(f"audio at {rate} Hz is resampled to {pesq_rate} Hz for PESQ", stacklevel=2)
    if transcriber is None:
        transcriber = _load_raw_model(f"cuda:{device}" if isinstance(device, int) else str(device))
    options: dict[str, Any] = {"transcriber": transcriber, "threads": threads, "progress": progress}
    metrics: Any = [replace(METRICS[name], penalises_silence=False) for name in names]
    report = evaluate(clean, altered, sample_rate=rate, metrics=metrics, align=False, normalize="lower", **options)
    if report.failures and on_error == "raise":
        failure = report.failures[0]
        labels = ", ".join(_LABELS[name] for name in failure["metrics"].split(","))
        raise InputError(
            f'{labels} cannot score item [{failure["id"]}]: {failure["reason"]} (on_error="nan" scores the rest)'
        )
    prefix = "" if tag in (None, "") else f"{tag}-"
    return {
        prefix + _LABELS[name]: _compute_pooled_rate(report, counts)
        if (counts := METRICS[name].error_rate)
        else report[name].tolist()
        for name in names
    }


def _validate_mono(audio: Audio, name: str, lengths: ArrayLike | None) -> list[Any]:
    batch = validate_signals(audio, name, lengths)
    if (channels := math.prod(batch.shape[1:])) > 1:
        raise InputError(f"{name} has {channels} channels, but must be mono: (batch, time) or (batch, 1, time)")
    return batch.list_unpadded()


@functools.cache
def _load_raw_model(device: str) -> Wav2Vec2:
    return Wav2Vec2(device=device, normalize=False)


def _compute_pooled_rate(report: Any, counts: ErrorRate) -> float:
    """Straight from the counts, since the summary would also compute every interval."""
    edits, lengths = (report[key][report[key] >= 0] for key in (counts.edits, counts.length))
    if lengths.any():
        return float(edits.sum() / lengths.sum())
    return 0.0 if len(edits) and not edits.any() else math.nan
