"""The signals of one far-field scene: speech in a room, with noise at a drawn SNR."""

import math

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.resample import resample

type Signal = NDArray[np.float64]

MAX_PEAK = 0.99
_ONSET = 0.1  # 20 dB below the peak
_DIRECT_SECONDS = 0.001
_FILTER_SECONDS = 0.05  # longer than the resampler's impulse response


def find_direct_path(response: Signal, rate: int) -> int:
    """The sample at which sound first arrives. A later reflection may be louder."""
    size = np.abs(response)
    onset = int(np.argmax(size >= _ONSET * size.max()))
    return onset + int(size[onset : onset + math.ceil(_DIRECT_SECONDS * rate) + 1].argmax())


def reverberate(speech: Signal, rate: int, response: Signal, response_rate: int, direct: int) -> Signal:
    """Convolve `speech` with `response`, preserving its alignment and length. `direct` indexes the direct path."""
    from scipy.signal import oaconvolve

    if response_rate != rate:
        # The padding holds the resampler's ringing, and puts the direct path on a sample of both rates.
        period = response_rate // math.gcd(rate, response_rate)
        margin = math.ceil(_FILTER_SECONDS * response_rate)
        before = margin + -(margin + direct) % period
        response = resample(np.pad(response, (before, margin)), response_rate, rate)
        direct = (before + direct) * rate // response_rate
    return np.asarray(oaconvolve(speech, response[: direct + len(speech)])[direct : direct + len(speech)])


def extract_noise(noise: NDArray[np.float32], noise_rate: int, start: int, size: int, rate: int) -> Signal:
    """`size` samples at `rate` from sample `start` on, repeating the noise if it ends."""
    input_length = -(-size * noise_rate // rate)
    excerpt = np.resize(
        np.concatenate([noise[start : start + input_length], noise[: min(start, input_length)]]), input_length
    )
    samples = excerpt.astype(np.float64)
    samples -= samples.mean()  # a DC offset is inaudible, so it must not count as noise
    return resample(samples, noise_rate, rate)[:size]


def compute_rms(signal: Signal) -> float:
    """The root mean square. Not by BLAS, whose sums depend on its number of threads."""
    return math.sqrt(np.square(signal).mean())


def compute_headroom_gain(signal: Signal) -> float:
    """1, or the gain that reduces the peak to `MAX_PEAK`."""
    return MAX_PEAK / max(float(np.abs(signal).max()), MAX_PEAK)
