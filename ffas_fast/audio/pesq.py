"""PESQ (ITU-T P.862) through the unmodified `pesq` package, with the checks that it lacks."""

from collections.abc import Sequence
from types import ModuleType
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ffas_fast.audio.metric_group import Batch
from ffas_fast.audio.pesq_limits import ALWAYS_SAFE_SECONDS, MAX_SECONDS, MAX_UTTERANCES, estimate_utterance_count
from ffas_fast.audio.pesq_workers import WorkerCrashedError, run_in_worker
from ffas_fast.audio.scores import OnError, Score, Scores, check_on_error
from ffas_fast.batch.audio import Audio, AudioPairs, Signals, validate_audio_pairs, validate_sample_rate
from ffas_fast.batch.threads import resolve_thread_count, run_chunks
from ffas_fast.errors import InputError, import_extra

type Mode = Literal["wb", "nb"]

TOO_SHORT = "the audio is shorter than 0.25 s"
SILENT_REFERENCE = "the reference is silent"
NO_SPEECH = "no utterance was found in the reference"
OUT_OF_MEMORY = "the pesq package ran out of memory"
_MODES: dict[str, Mode | None] = {"pesq": None, "pesq_wb": "wb", "pesq_nb": "nb"}
_USE_SEGMENTS = "score it in pieces with pesq_segments"
_CAUSES_BY_CODE = {-3: OUT_OF_MEMORY, -4: OUT_OF_MEMORY, -5: OUT_OF_MEMORY, -7: NO_SPEECH}


def pesq(
    reference: Audio,
    estimate: Audio,
    sample_rate: int,
    *,
    mode: Mode | None = None,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """Perceptual evaluation of speech quality, as MOS-LQO from about 1 to 4.6. Needs the `pesq` extra.

    Args:
        reference: Clean audio, `(..., time)` or a list of signals, each from 0.25 s to 2 minutes long and
            of under 50 utterances. `pesq_segments` scores longer recordings.
        estimate: The degraded audio, of the same shape.
        sample_rate: 8000 or 16000.
        mode: `"wb"` (wideband, the default at 16 kHz) or `"nb"` (narrowband, the only one at 8 kHz).
        lengths: The true length of each item of a padded batch.
        on_error: `"nan"` gives NaN for an item that cannot be scored, and scores the rest.
        threads: How many worker processes score at once.

    Returns:
        A float for one signal, or an array of the batch's shape.

    The unmodified `pesq` package, version 0.0.4, does the scoring. So wideband lacks the 2018 corrigendum to P.862.2,
    and the package's licence applies.

    The package can overrun its tables from 128 s or 50 utterances on, which gives a wrong score or a segfault, so such
    input is rejected. An utterance is about 0.2 s or more of sound between pauses of over 0.2 s. In a reference over 18
    s, they are counted at every level that could be the upper bound of the background noise, and the largest count is
    taken. Noise in the reference can split disfluent speech into 50 within a minute; use `pesq_segments` then.

    The package holds the GIL, so items are scored in worker processes, longest first. Workers start on first use, and
    exit after five idle minutes or with your process, even if it is killed. Scripts need no `__main__` guard, and a
    DataLoader's worker gets workers of its own. If one dies, its item is tried once more, and a second crash fails that
    item alone.

    >>> time = np.arange(16000) / 16000
    >>> beep = np.sin(2 * np.pi * 440 * time) * (time < 0.5)
    >>> round(pesq(beep, beep, 16000), 2)
    4.64
    """
    check_on_error(on_error)
    pairs = validate_audio_pairs(reference, estimate, lengths)
    scores = measure_pesq(pairs, sample_rate, mode=mode, threads=threads)
    return scores.to_result("PESQ", pairs.shape, on_error)


def compute_metric_group(batch: Batch, names: Sequence[str]) -> dict[str, Scores]:
    """`pesq_wb`, `pesq_nb`, and `pesq`, which is the one of them that is the default at the batch's rate."""
    modes = {name: validate_mode(_MODES[name], batch.sample_rate) for name in names}
    scores = {
        f"pesq_{mode}": measure_pesq(batch.pairs, batch.sample_rate, mode=mode, threads=batch.threads)
        for mode in dict.fromkeys(modes.values())
    }
    if (default := f"pesq_{validate_mode(None, batch.sample_rate)}") in scores:
        scores["pesq"] = scores[default]
    return scores


def measure_pesq(pairs: AudioPairs, sample_rate: int, *, mode: Mode | None, threads: int | None) -> Scores:
    """PESQ of every pair. Threads may call this at once; each waits on workers without holding the GIL."""
    return measure_signals(pairs.reference, pairs.estimate, sample_rate, mode=mode, threads=threads)


def measure_signals(
    references: Signals, estimates: Signals, sample_rate: int, *, mode: Mode | None, threads: int | None
) -> Scores:
    """As `measure_pesq`, but an estimate may differ in length from its reference, as the package allows."""
    rate = validate_sample_rate(sample_rate)
    resolved_mode = validate_mode(mode, rate)
    threads = resolve_thread_count(threads)
    import_pesq()
    longest_first = np.argsort(-references.lengths, kind="stable").tolist()
    outcomes = run_chunks(
        lambda index: _score_item(references, estimates, index, rate, resolved_mode), longest_first, threads
    )
    scores = Scores(np.full(len(references), np.nan), {})
    for index, outcome in sorted(zip(longest_first, outcomes, strict=True)):
        if isinstance(outcome, str):
            scores.failures[index] = outcome
        else:
            scores.values[index] = outcome
    return scores


def validate_mode(mode: Mode | None, sample_rate: int) -> Mode:
    """The mode to use at this sample rate."""
    if sample_rate not in (8000, 16000):
        raise InputError(f"PESQ needs a sample_rate of 8000 or 16000, not {sample_rate}: resample the audio")
    if mode is None:
        return "wb" if sample_rate == 16000 else "nb"
    if mode not in ("wb", "nb"):
        raise InputError(f'mode must be "wb" or "nb", not {mode!r}')
    if mode == "wb" and sample_rate == 8000:
        raise InputError('wideband PESQ needs a sample_rate of 16000; at 8000 the only mode is "nb"')
    return mode


def import_pesq() -> ModuleType:
    return import_extra("pesq", extra="pesq", purpose="PESQ")


def _score_item(references: Signals, estimates: Signals, index: int, sample_rate: int, mode: Mode) -> float | str:
    """One item's score, or why it has none."""
    shorter, longer = sorted(signals.lengths[index] / sample_rate for signals in (references, estimates))
    if shorter < 0.25:
        return TOO_SHORT
    if longer > MAX_SECONDS:
        return f"the audio lasts {longer:.9g} s, and {MAX_SECONDS} s is the most that is safe; {_USE_SEGMENTS}"
    pair = references.get_samples(index), estimates.get_samples(index)
    peaks = [np.abs(samples).max() for samples in pair]
    for name, peak in zip(("reference", "estimate"), peaks, strict=True):
        if not np.isfinite(peak):
            return f"the {name} has a NaN or infinite sample"
    if not all(peaks):
        return "the estimate is silent" if peaks[0] else SILENT_REFERENCE
    # The package scales and rounds identically. Doing so first gives the same bits, and halves the request size.
    reference, estimate = ((samples / max(peaks)).astype(np.float32) for samples in pair)
    if len(reference) > ALWAYS_SAFE_SECONDS * sample_rate:
        count = estimate_utterance_count(reference, sample_rate, mode)
        if count > MAX_UTTERANCES:
            return (
                f"the reference has too many utterances (up to {count}; {MAX_UTTERANCES} is the most "
                f"that is safe); {_USE_SEGMENTS}"
            )
    package = import_pesq()
    try:
        value = run_in_worker(package.pesq, sample_rate, reference, estimate, mode, package.PesqError.RETURN_VALUES)
    except WorkerCrashedError:
        return "the pesq package crashed, or its process was killed"
    if np.isnan(value):
        return "one signal is too faint relative to the other for the pesq package"
    return float(value) if value > 0 else _CAUSES_BY_CODE.get(value, f"the pesq package gave error {value}")
