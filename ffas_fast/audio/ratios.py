"""SI-SDR, SD-SDR, SNR and SRR (Le Roux et al. 2019), and the distances between two waveforms."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ffas_fast.audio import screening
from ffas_fast.audio.metric_group import Batch
from ffas_fast.audio.scales import find_scale_errors
from ffas_fast.audio.scores import OnError, Score, Scores, run_metric
from ffas_fast.batch.audio import Audio, AudioPairs
from ffas_fast.kernels.audio.ratios import FIELDS, compute_ratios

_MIN_CHUNK_SIZE, _MAX_CHUNK_SIZE = 400_000, 8_000_000
# How many of the two signals, reference first, must not be silent.
_NONSILENT_SIGNAL_COUNTS = {"si_sdr": 2, "sd_sdr": 2, "srr": 2, "snr": 1, "l2": 0, "linf": 0}
_IN_SAMPLE_UNITS = "l2", "linf"


class SignalRatios(NamedTuple):
    """The four ratios in dB, and the L2 and L-infinity norms of `estimate - reference`."""

    si_sdr: Score
    sd_sdr: Score
    snr: Score
    srr: Score
    l2: Score
    linf: Score


def signal_ratios(
    reference: Audio,
    estimate: Audio,
    *,
    lengths: ArrayLike | None = None,
    zero_mean: bool = False,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> SignalRatios:
    """SI-SDR, SD-SDR, SNR, SRR (Le Roux et al. 2019) and both distances, for the cost of one.

    With reference `s`, estimate `e` and `a = <s, e> / <s, s>`, in dB and with no epsilon:

    - SNR is `|s|² / |e - s|²`
    - SI-SDR is `|as|² / |e - as|²`
    - SD-SDR is `|as|² / |e - s|²`
    - SRR is `|as|² / |s - as|²`

    Identical signals give +inf. Sums are in float64, and are right to 0.01 dB up to 130 dB.

    Args:
        reference: A `(..., time)` array or tensor, or a list of signals of unequal length. One signal gives floats, a
            batch gives arrays of its shape. Samples are floats of 16 to 64 bits, or int16 or int32 PCM, which is scaled
            to [-1, 1). Python integers and int64 are plain numbers.
        estimate: The same shape. A `(batch, 1, time)` reference is also valid for `(batch, time)` and
            `(batch, channels, time)`.
        lengths: Each signal's length in samples, without its padding. An item's length applies to all its channels.
        zero_mean: Subtract each signal's mean first.
        on_error: `"nan"` gives NaN for an item that cannot be scored, and still scores the rest.
        threads: `None` uses the cores that this process may use.

    These rules hold for every signal metric:

    - Tensors on a GPU or with gradients are scored on the CPU, and no gradient comes back.
    - `(time, channels)`, as soundfile returns it, is an error. So are unequal lengths within a pair, and two Series
      with the same labels in different orders.
    - A NaN or infinite sample, or a silent reference, fails the item. A silent estimate has an SNR of 0 dB and a STOI
      of 0, and fails PESQ and the metrics that need its scale.
    - Signals on different scales, such as 16-bit samples cast to float beside audio in [-1, 1], or 16- or 24-bit
      samples held in int32, are an error for the metrics that depend on level: `snr`, `sd_sdr`, `srr`, `ssnr`, `l2`,
      `linf`, `wss`, `composite`, `lsd`, `mcd`, `mel_distance` and `stft_distance`. The first four accept two signals
      that are both 16-bit samples in int32.
    - For the ratios, BSS-eval, STOI, `ssnr`, `llr` and `wss`, time is linear in the length, and a thread's working
      memory stays under three times the longest pair, plus a constant.
    - A sample rate is a whole number of hertz from 4 to 384 kHz.
    - STOI, ESTOI, `ssnr`, `fwssnr`, `llr`, `cepstral_distance`, `wss` and `srmr` need a peak under 1e30, and take one
      below 1e-30 as silence, because squares would overflow or underflow.

    >>> [round(value, 3) for value in signal_ratios([1, 2, 3], [1, 2, 4])]
    [17.619, 13.148, 11.461, 15.067, 1.0, 1.0]
    """
    measure = partial(measure_ratios, names=SignalRatios._fields, zero_mean=zero_mean, threads=threads)
    return SignalRatios(*run_metric(measure, reference, estimate, lengths, on_error))


def si_sdr(
    reference: Audio,
    estimate: Audio,
    *,
    lengths: ArrayLike | None = None,
    zero_mean: bool = False,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """Scale-invariant signal-to-distortion ratio in dB. `signal_ratios` has the definition and the arguments.

    >>> round(si_sdr([1, 2, 3], [1, 2, 4]), 5)
    17.61928
    """
    measure = partial(measure_ratios, names=["si_sdr"], zero_mean=zero_mean, threads=threads)
    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def sd_sdr(
    reference: Audio,
    estimate: Audio,
    *,
    lengths: ArrayLike | None = None,
    zero_mean: bool = False,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """Scale-dependent signal-to-distortion ratio in dB. `signal_ratios` has the definition and the arguments.

    >>> round(sd_sdr([1, 2, 3], [1, 2, 4]), 5)
    13.1477
    """
    measure = partial(measure_ratios, names=["sd_sdr"], zero_mean=zero_mean, threads=threads)
    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def snr(
    reference: Audio,
    estimate: Audio,
    *,
    lengths: ArrayLike | None = None,
    zero_mean: bool = False,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """Signal-to-noise ratio in dB. `signal_ratios` has the definition and the arguments.

    >>> round(snr([1, 2, 3], [1, 2, 4]), 5)
    11.46128
    """
    measure = partial(measure_ratios, names=["snr"], zero_mean=zero_mean, threads=threads)
    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def srr(
    reference: Audio,
    estimate: Audio,
    *,
    lengths: ArrayLike | None = None,
    zero_mean: bool = False,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """Ratio of the scaled reference to its scaling error, in dB. `signal_ratios` has the definition and the arguments.

    >>> round(srr([1, 2, 3], [1, 2, 4]), 5)
    15.06655
    """
    measure = partial(measure_ratios, names=["srr"], zero_mean=zero_mean, threads=threads)
    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def compute_metric_group(batch: Batch, names: Sequence[str]) -> dict[str, Scores]:
    return measure_ratios(batch.pairs, names, zero_mean=batch.zero_mean, threads=batch.threads)


def measure_ratios(
    pairs: AudioPairs, names: Sequence[str], *, zero_mean: bool = False, threads: int | None
) -> dict[str, Scores]:
    results, low_energy_chunks = np.empty((len(pairs), len(FIELDS))), []

    def measure(chunk: screening.Chunk) -> None:
        min_energy = compute_ratios(chunk.references, chunk.estimates, bool(zero_mean), results[chunk.items])
        if min_energy <= screening.MIN_ENERGY:
            low_energy_chunks.append(chunk.items)

    screening.map_chunks(measure, pairs, threads, min_size=_MIN_CHUNK_SIZE, max_size=_MAX_CHUNK_SIZE)
    energies = results[:, -2:]
    absolute_flags = {name in _IN_SAMPLE_UNITS for name in names if name != "si_sdr"}
    scale_errors = {
        is_absolute: find_scale_errors(pairs, absolute=is_absolute, levels=np.sqrt(energies.T))
        for is_absolute in absolute_flags
    }
    scores = {}
    for name in names:
        failures = screening.find_energy_failures(energies, _NONSILENT_SIGNAL_COUNTS[name]) if low_energy_chunks else {}
        if name != "si_sdr":
            # Identical signals have a distance of 0 on any scale.
            errors = scale_errors[name in _IN_SAMPLE_UNITS].items()
            failures = {index: error for index, error in errors if results[index, FIELDS.index("l2")]} | failures
        scores[name] = Scores.from_values(results[:, FIELDS.index(name)].copy(), failures)
    return scores
