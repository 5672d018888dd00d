"""How long a manifest's audio is, and how long it took to transcribe."""

from typing import Any, NamedTuple

from ffas_fast.io.transcripts.records import Transcripts


class Timing(NamedTuple):
    """Total seconds of audio and of inference."""

    duration: float
    time: float


def read_timing(hypothesis: Transcripts, reference: Transcripts) -> Timing | None:
    """None unless the hypothesis has a `time` column and it or the reference has a `duration` column."""
    transcribed = slice(None) if hypothesis.rows is None else hypothesis.rows >= 0
    own_rows = slice(None) if hypothesis.rows is None else hypothesis.rows[transcribed]
    if (time := _sum_seconds(hypothesis, "time", own_rows)) is None:
        return None
    duration = _sum_seconds(hypothesis, "duration", own_rows) or _sum_seconds(reference, "duration", transcribed)
    return None if duration is None else Timing(duration, time)


def _sum_seconds(transcripts: Transcripts, name: str, rows: Any) -> float | None:
    table = transcripts.table
    if table is None or (column := table.find_nonempty(name)) is None:
        return None
    seconds = table.parse_numbers(column)
    if (seconds < 0).any():
        raise table.build_cell_error(column, int(seconds.argmin()), "seconds cannot be negative")
    if not seconds[rows].any():
        raise table.build_cell_error(column, 0, "with 0 seconds in every row there is no RTFx")
    return float(seconds[rows].sum())
