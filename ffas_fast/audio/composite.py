"""CSIG, CBAK and COVL: Hu and Loizou's (2008) predictions of listeners' ratings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ffas_fast.audio.distortion import UNCLIPPED_LLR
from ffas_fast.audio.distortion import compute_metric_group as compute_distortion_group
from ffas_fast.audio.metric_group import Batch
from ffas_fast.audio.pesq import compute_metric_group as compute_pesq_group
from ffas_fast.audio.scores import OnError, Score, Scores, run_metric
from ffas_fast.batch.audio import Audio, AudioPairs, validate_sample_rate


class Composite(NamedTuple):
    """Ratings from 1 to 5 of signal distortion, background intrusiveness and overall quality."""

    csig: Score
    cbak: Score
    covl: Score


def composite(
    reference: Audio,
    estimate: Audio,
    sample_rate: int,
    *,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Composite:
    """The composite measures, from PESQ, segmental SNR, LLR and WSS. Needs the `pesq` extra.

    The sample rate is 16000 or 8000. The other arguments are those of `signal_ratios`.

    Hu and Loizou's (2008) formulas use LLR without its clipping, and each result is clipped to [1, 5]:

    - CSIG = 3.093 - 1.029 LLR + 0.603 PESQ - 0.009 WSS
    - CBAK = 1.634 + 0.478 PESQ - 0.007 WSS + 0.063 SSNR
    - COVL = 1.594 + 0.805 PESQ - 0.512 LLR - 0.007 WSS

    PESQ is wideband at 16 kHz. At 8 kHz it is the raw P.862 score, before the mapping to MOS-LQO; that case is not
    checked against a published table. The limits of `pesq` apply.

    >>> noise = np.random.default_rng(0).normal(size=16000) * (np.arange(16000) < 8000)
    >>> composite(noise, noise, 16000).csig
    5.0
    """

    def measure(pairs: AudioPairs) -> dict[str, Scores]:
        return compute_metric_group(Batch(pairs, validate_sample_rate(sample_rate), threads), Composite._fields)

    return Composite(*run_metric(measure, reference, estimate, lengths, on_error))


def compute_metric_group(batch: Batch, names: Sequence[str]) -> dict[str, Scores]:
    """The three regressions. PESQ is wideband at 16 kHz and narrowband at 8 kHz."""
    pesq = batch.get_scores(compute_pesq_group, ["pesq"])["pesq"]
    distortions = batch.get_scores(compute_distortion_group, ["ssnr", UNCLIPPED_LLR, "wss"])
    pesq_scores = pesq.values
    if batch.sample_rate == 8000:
        # They were fitted to the raw P.862 score, so undo its mapping to MOS-LQO (P.862.1).
        pesq_scores = (4.6607 - np.log((4.999 - pesq_scores) / (pesq_scores - 0.999))) / 1.4945
    ssnr, llr, wss = (scores.values for scores in distortions.values())
    ratings = (
        3.093 - 1.029 * llr + 0.603 * pesq_scores - 0.009 * wss,
        1.634 + 0.478 * pesq_scores - 0.007 * wss + 0.063 * ssnr,
        1.594 + 0.805 * pesq_scores - 0.512 * llr - 0.007 * wss,
    )
    failures = distortions["wss"].failures | pesq.failures
    return {name: Scores(rating.clip(1, 5), failures) for name, rating in zip(Composite._fields, ratings, strict=True)}
