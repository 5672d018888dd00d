"""Choosing one language for a run. In noise, Whisper's detection in each clip can answer in another language."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ffas_fast.errors import InputError
from ffas_fast.jobs.running.inference import Waveform

if TYPE_CHECKING:
    from ffas_fast.asr import Transcriber

_MAX_CLIPS = 40
_MIN_AGREEMENT_PERCENT = 80


def count_languages[Item](
    model: "Transcriber", items: Sequence[Item], read: Callable[[Item], Waveform]
) -> Counter[str]:
    """Over evenly spaced items. One that is silent or cannot be read has no vote, and the run reports it later."""
    counts: Counter[str] = Counter()
    sample_size = min(len(items), _MAX_CLIPS)
    for index in range(sample_size):
        with suppress(InputError):
            samples, sample_rate = read(items[index * len(items) // sample_size])
            if samples.any():
                counts.update(model.detect_languages(samples, sample_rate))
    return counts


def find_majority_language(counts: Counter[str]) -> str | None:
    return next((code for code in counts if 100 * counts[code] >= _MIN_AGREEMENT_PERCENT * counts.total()), None)


def require_majority_language(counts: Counter[str], source: str) -> str | None:
    """None only if no clip had a vote."""
    if counts and find_majority_language(counts) is None:
        detected = ", ".join(f"{code} in {count}" for code, count in counts.most_common(3))
        raise InputError(
            f"under {_MIN_AGREEMENT_PERCENT}% of {counts.total()} clips from {source} have one language (detected "
            f"{detected}): set `language` to its code, or pass language='auto' to detect it in each clip"
        )
    return find_majority_language(counts)
