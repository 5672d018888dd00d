"""Reading the reports that earlier versions saved. Versions 0.1 and 0.2 wrote no `schema_version`."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ffas_fast.errors import InputError
from ffas_fast.text.normalisers import NORMALISERS

SCHEMA_VERSION = 1
SCORE_DEFAULTS = {"unit": "word", "style": "jiwer", "merge_compounds": False}
"""The settings that the signature of `score` omits when they have these values."""
_SETTING = r'\|(\w+):((?:"(?:[^"\\]|\\.)*"|[^|])*)'
_PLOTTING_SECONDS = 60


def migrate_summary(summary: Mapping[str, Any], source: str) -> dict[str, Any]:
    """A saved summary with the current schema's keys. `schema_version` remains that of the file, or 0."""
    if "schema_version" in summary:
        if summary["schema_version"] != SCHEMA_VERSION:
            raise InputError(f"{source} has schema_version {summary['schema_version']!r}; upgrade ffas_fast to read it")
        return dict(summary)
    settings = {name: _parse_setting(name, text) for name, text in re.findall(_SETTING, summary.get("signature", ""))}
    if settings.get("job", "score") == "score":
        summary, settings = {"unit": "word", **summary}, SCORE_DEFAULTS | settings
    return {**summary, "schema_version": 0, "settings": settings}


def _parse_setting(name: str, text: str) -> Any:
    if name in ("conditions", "metrics", "weights"):
        return [_parse_setting("", item) for item in re.findall(r'"(?:[^"\\]|\\.)*"|[^,]+', text)]
    with suppress(ValueError):
        return json.loads(text)
    return None if text == "none" else text


def could_have_speakers(summary: Mapping[str, Any], speaker_count: int, item_count: int) -> bool:
    """Whether a result without groups would have ignored so many speakers. Otherwise its user disabled them.

    Version 0.1 did not look for speakers, and 0.2 needed 10, with two items each on average.
    """
    is_old = summary["schema_version"] == 0
    return is_old and ("resampled" not in summary or not 10 <= speaker_count <= item_count / 2)


def describe_unhashed_normaliser(summary: Mapping[str, Any]) -> list[str]:
    """Version 0.1 saved a function's name without the hash of its code."""
    name = summary["settings"].get("normalize")
    if name is None or name in NORMALISERS or "@" in name:
        return []
    return [f"These results give only the name of their normaliser, {name}. Score again if it changed."]


def find_unedited_files(directory: Path, job: str, names: Sequence[str], figures: Sequence[str]) -> list[str]:
    """For version 0.1, which wrote no receipt: the signature identifies a report, and times show what is its own."""
    from ffas_fast.io.output import MTIME_TOLERANCE

    times = {name: (directory / name).stat().st_mtime for name in (*names, *figures) if (directory / name).is_file()}
    if f"ffas-{job}.json" not in times:
        return []
    try:
        program, saved_job, *_ = json.loads((directory / f"ffas-{job}.json").read_bytes())["signature"].split("|")
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return []
    if not program.startswith("ffas_fast:") or saved_job != f"job:{job}":
        return []
    save_time = min(times[name] for name in names if name in times and not name.endswith(".csv"))
    return [
        name for name, time in times.items() if save_time - _PLOTTING_SECONDS <= time <= save_time + MTIME_TOLERANCE
    ]
