"""The options of one evaluation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import nan
from typing import Any

from ffas_fast.io.audio.decode import Channel
from ffas_fast.jobs.evaluation.metrics import AudioMetric
from ffas_fast.jobs.running.inference import Transcriber


@dataclass(frozen=True)
class Settings:
    """Everything but the items that decides a result. It pickles if the user's functions do."""

    metrics: tuple[AudioMetric, ...]
    sources: int = 1
    """How many each item has."""
    sample_rate: int | None = None
    resample: int | None = None
    channel: Channel = None
    max_trim: float = 32.0
    zero_mean: bool = False
    check_delay: bool = True
    transcriber: Transcriber | None = None
    normalize: str | Callable[[str], str] | None = "spoken"
    delimiter: str | None = None
    base_directory: str = ""
    """Where relative paths start, since a worker has a working directory of its own."""

    @property
    def text_options(self) -> dict[str, Any]:
        return {"normalize": self.normalize, "delimiter": self.delimiter}

    @cached_property
    def compares_signals(self) -> bool:
        """Whether an estimate must line up with its reference, sample by sample."""
        return self.sources > 1 or any(
            metric.function or (metric.metric_group and metric.needs_reference) for metric in self.metrics
        )

    @cached_property
    def columns(self) -> dict[str, float | int | str]:
        """The per-item columns, each with the value that stands for no result."""
        columns: dict[str, float | int | str] = {metric.name: nan for metric in self.metrics}
        rates = [metric.error_rate for metric in self.metrics if metric.error_rate]
        columns |= {name: nan for rate in rates for name in (rate.edits, rate.length)}
        if rates:
            columns |= {"reference_text": "", "estimate_text": ""}
        if self.sources > 1:
            columns["permutation"] = ""
        columns |= {"sample_rate": 0, "trimmed": 0, "silent": 0}
        if self.check_delay:
            columns |= {"delay": 0, "delay_cost": nan}
        return columns
