"""Computing several metrics on one batch, so that they share intermediate results.

A metric group is a function that computes any subset of a few related metrics at once. The registry of audio metrics
names each metric's group, and a group may request another group's scores from the batch.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ffas_fast.audio.scores import Scores
from ffas_fast.batch.audio import AudioPairs, Signals, build_signals

type MetricGroup = Callable[["Batch", Sequence[str]], dict[str, Scores]]


@dataclass
class Batch:
    """Validated signals at one sample rate, and a cache of their scores.

    For metrics that need no reference, `pairs.reference` is also the estimate.
    """

    pairs: AudioPairs
    sample_rate: int
    """0 if it is unknown."""
    threads: int | None
    zero_mean: bool = False
    sources: int = 1
    """This many consecutive pairs are the sources of one mixture, already matched with their estimates."""
    mixture: Signals | None = None
    """For each pair, the unprocessed audio."""
    _scores: dict[str, Scores] = field(default_factory=dict, init=False)
    _resampled: dict[int, "Batch"] = field(default_factory=dict, init=False)

    def get_scores(self, metric_group: MetricGroup, names: Sequence[str]) -> dict[str, Scores]:
        """Return the metrics `names` of `metric_group`. Each is computed only once."""
        if missing := [name for name in names if name not in self._scores]:
            self._scores.update(metric_group(self, missing))
        return {name: self._scores[name] for name in names}

    def resample_to(self, sample_rate: int) -> "Batch":
        if sample_rate == self.sample_rate:
            return self
        if sample_rate not in self._resampled:
            reference = self._resample(self.pairs.reference, sample_rate)
            is_reference_free = self.pairs.estimate is self.pairs.reference
            estimate = reference if is_reference_free else self._resample(self.pairs.estimate, sample_rate)
            mixture = None if self.mixture is None else self._resample(self.mixture, sample_rate)
            pairs = AudioPairs(reference, estimate)
            self._resampled[sample_rate] = replace(self, pairs=pairs, sample_rate=sample_rate, mixture=mixture)
        return self._resampled[sample_rate]

    def _resample(self, signals: Signals, sample_rate: int) -> Signals:
        from ffas_fast.batch.resample import resample

        return build_signals(
            [resample(signals.get_samples(i), self.sample_rate, sample_rate) for i in range(len(signals))]
        )
