"""What the pipeline needs to know of any metric. It imports no NumPy, since the command line's help reads it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

type Direction = Literal["higher", "lower"] | None


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    number_format: str
    better: Direction = "higher"
    limits: tuple[float, float] = (-math.inf, math.inf)

    @property
    def is_rate(self) -> bool:
        return self.number_format.endswith("%")

    @property
    def sign(self) -> int:
        """The factor that makes higher values better."""
        return -1 if self.better == "lower" else 1

    def format_value(self, value: float | None) -> str:
        return "n/a" if value is None or math.isnan(value) else format(value, self.number_format)

    def format_difference(self, value: float) -> str:
        """A difference of rates is in percentage points."""
        return "n/a" if math.isnan(value) else f"{value:+{self.number_format}}".removesuffix("%")

    def format_interval(self, interval: Sequence[float] | None, *, is_difference: bool = False) -> str:
        return " to ".join(map(self.format_difference if is_difference else self.format_value, interval or ()))
