"""STOI and ESTOI: short-time objective intelligibility, classic and extended."""

import functools
import math
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.audio import screening
from ffas_fast.audio.metric_group import Batch
from ffas_fast.audio.scores import OnError, Score, Scores, run_metric
from ffas_fast.batch.arrays import allocate_aligned
from ffas_fast.batch.audio import Audio, AudioPairs, validate_sample_rate
from ffas_fast.kernels.audio import polyphase, samples
from ffas_fast.kernels.audio.envelopes import (
    BANDS,
    FRAME,
    HOP,
    ROW_PADDING,
    SAMPLE_RATE,
    EnvelopePlan,
    compute_envelopes,
)
from ffas_fast.kernels.audio.fourier import build_fourier_plan
from ffas_fast.kernels.audio.intelligibility import SEGMENT, correlate_envelopes
from ffas_fast.kernels.audio.polyphase import LANES, UNROLLED_PERIODS, Resampler

_MIN_CHUNK_SIZE, _MAX_CHUNK_SIZE = 50_000, 1_000_000
_LOWEST_CENTRE = 150
_STOPBAND_DB = 60
_KAISER_BETA = 0.1102 * (_STOPBAND_DB - 8.7)
_INPUTS_PER_TILE, _WEIGHTS_PER_STEP = 2600, 100_000


class Intelligibility(NamedTuple):
    """STOI and ESTOI: floats for one signal, or arrays of the batch's shape."""

    stoi: Score
    estoi: Score


def stoi(
    reference: Audio,
    estimate: Audio,
    sample_rate: int,
    *,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """Short-time objective intelligibility (Taal et al. 2011), about 0 to 1.

    The reference needs about 0.4 s of speech. The other arguments are those of `signal_ratios`.

    Both signals are resampled to 10 kHz with pystoi's filter, and the frames where the reference is 40 dB below its
    loudest are dropped. At least 30 must remain. The envelopes of 15 third-octave bands are then correlated over 384
    ms: STOI correlates each band in time, after scaling and clipping the estimate, and `estoi` correlates spectra.
    Digital silence in the estimate correlates with nothing.

    >>> noise = np.random.default_rng(0).normal(size=16000)
    >>> round(stoi(noise, 0.5 * noise, 16000), 5)
    1.0
    """
    measure = partial(measure_intelligibility, names=["stoi"], sample_rate=sample_rate, threads=threads)
    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def estoi(
    reference: Audio,
    estimate: Audio,
    sample_rate: int,
    *,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """Extended STOI (Jensen and Taal 2016), which also suits modulated noise. The arguments are `stoi`'s.

    >>> estoi(np.random.default_rng(0).normal(size=16000), np.zeros(16000), 16000)
    0.0
    """
    measure = partial(measure_intelligibility, names=["estoi"], sample_rate=sample_rate, threads=threads)
    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def intelligibility(
    reference: Audio,
    estimate: Audio,
    sample_rate: int,
    *,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Intelligibility:
    """`stoi` and `estoi` together, for little more than the cost of one.

    >>> intelligibility(np.random.default_rng(0).normal(size=16000), np.zeros(16000), 16000)
    Intelligibility(stoi=0.0, estoi=0.0)
    """
    measure = partial(measure_intelligibility, names=Intelligibility._fields, sample_rate=sample_rate, threads=threads)
    return Intelligibility(*run_metric(measure, reference, estimate, lengths, on_error))


def compute_metric_group(batch: Batch, names: Sequence[str]) -> dict[str, Scores]:
    return measure_intelligibility(batch.pairs, names, batch.sample_rate, threads=batch.threads)


def measure_intelligibility(
    pairs: AudioPairs, names: Collection[str], sample_rate: int, *, threads: int | None
) -> dict[str, Scores]:
    sample_rate = validate_sample_rate(sample_rate)
    resampled = -(-pairs.lengths * SAMPLE_RATE // sample_rate)
    frames = np.maximum((resampled - FRAME + HOP - 1) // HOP, 0)
    values = {name: np.empty(len(pairs)) for name in names}
    failures: dict[int, str] = {}

    def measure(chunk: screening.Chunk) -> None:
        peaks = screening.screen_chunk(chunk, failures)
        envelopes = _compute_envelopes(chunk, 1 / peaks, frames[chunk.items], sample_rate)
        for name, scores in values.items():
            correlate_envelopes(envelopes, frames[chunk.items], name == "estoi", scores[chunk.items])

    screening.map_chunks(measure, pairs, threads, min_size=_MIN_CHUNK_SIZE, max_size=_MAX_CHUNK_SIZE)
    for index in np.flatnonzero(frames < SEGMENT).tolist():
        failures.setdefault(
            index, f"the reference has {frames[index]} frames of speech, and {SEGMENT} (0.4 s) are needed"
        )
    return {name: Scores.from_values(scores, failures) for name, scores in values.items()}


def _compute_envelopes(
    chunk: screening.Chunk, gains: NDArray[np.float64], frames: NDArray[np.int64], sample_rate: int
) -> NDArray[np.float32]:
    """The chunk's band envelopes. `frames` is updated in place to exclude the silent frames."""
    plan, counts = _build_envelope_plan(sample_rate), frames.tolist()
    resampler, max_frames = plan.resampler, max(counts) + 1
    tile = np.empty(resampler.tile_length + samples.LANES, np.float32)
    signal = allocate_aligned(
        (max_frames * HOP + resampler.periods * len(resampler.weights) * polyphase.LANES,), np.float32
    )
    envelopes = np.zeros(2 * BANDS * (sum(counts) + ROW_PADDING * len(counts)), np.float32)
    energies, speech_starts = np.empty(max_frames, np.float32), np.empty(max_frames, np.int64)
    compute_envelopes(
        chunk.references, chunk.estimates, gains, plan, tile, signal, energies, speech_starts, frames, envelopes
    )
    return envelopes


@functools.lru_cache(8)
def _build_envelope_plan(sample_rate: int) -> EnvelopePlan:
    edges = _LOWEST_CENTRE * 2 ** ((np.arange(BANDS + 1) - 0.5) / 3)
    return EnvelopePlan(
        _build_resampler(sample_rate),
        build_fourier_plan(FRAME, np.float32),
        np.hanning(FRAME + 2)[1:-1].astype(np.float32),
        np.rint(edges * 2 * FRAME / SAMPLE_RATE).astype(np.int64),
    )


def _build_resampler(sample_rate: int) -> Resampler:
    """Octave's `resample`, as pystoi uses it: a Kaiser-windowed sinc whose transition is a tenth of its band."""
    divisor = math.gcd(SAMPLE_RATE, sample_rate)
    up, down = SAMPLE_RATE // divisor, sample_rate // divisor
    max_factor = max(up, down)
    half_length = 0 if max_factor == 1 else math.ceil((_STOPBAND_DB - 8) * 20 * max_factor / 28.714)

    # At the rate of `up` times the input's, output n lies at n * down and input m at m * up.
    centres = down * np.arange(math.lcm(up, LANES)).reshape(-1, LANES)
    first_inputs, last_inputs = -((half_length - centres[:, 0]) // up), (centres[:, -1] + half_length) // up
    taps = int((last_inputs - first_inputs).max()) + 1
    weights = allocate_aligned((len(centres), taps, LANES), np.float32)
    # A few blocks at a time, since a rate that shares no factor with 10 kHz has millions of weights.
    step = _WEIGHTS_PER_STEP // (taps * LANES) + 1
    for blocks in (slice(start, start + step) for start in range(0, len(centres), step)):
        offsets = centres[blocks, None, :] - up * (first_inputs[blocks, None, None] + np.arange(taps)[:, None])
        window = np.i0(_KAISER_BETA * np.sqrt(np.maximum(1 - (offsets / max(half_length, 1)) ** 2, 0)))
        weights[blocks] = np.where(abs(offsets) <= half_length, np.sinc(offsets / max_factor) * window, 0)
    weights *= centres.size / weights.sum(dtype=np.float64)

    advance = centres.size * down // up
    periods = UNROLLED_PERIODS * max(_INPUTS_PER_TILE // (UNROLLED_PERIODS * advance), 1)
    starts = first_inputs - first_inputs[0]
    return Resampler(
        weights, starts, -int(first_inputs[0]), advance, periods, (periods - 1) * advance + int(starts[-1]) + taps
    )
