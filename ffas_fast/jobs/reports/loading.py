"""Reading a saved report's summary, and checking that several were made with the same settings."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.io.files import read_text
from ffas_fast.jobs.reports.migrations import migrate_summary
from ffas_fast.jobs.reports.report import Report

TEXT_SETTINGS: tuple[str, ...] = ("normalize", "delimiter", "unit", "style", "merge_compounds")


def find_summary_file(path: Any, jobs: Sequence[str]) -> Path:
    """The path itself, or in a directory the JSON report of one of `jobs`."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path raises on a long name)
        return Path(path)
    candidates = [Path(path, f"ffas-{job}.json") for job in jobs]
    existing = list(filter(Path.is_file, candidates))
    if len(existing) > 1:
        raise InputError(f"{path} holds {len(existing)} reports; give the path of one, such as {existing[0]}")
    if not existing:
        raise InputError(f"{path} holds no report named {' or '.join(file.name for file in candidates)}")
    return existing[0]


def load_summary(name: str, source: Any, jobs: Sequence[str], encoding: str) -> dict[str, Any]:
    """From a report, its summary, or the path of its JSON file or directory, in the current schema."""
    if isinstance(source, Report):
        source = source.summary
    elif isinstance(source, str | os.PathLike):
        text = read_text(name := str(find_summary_file(source, jobs)), encoding)
        try:
            source = json.loads(text)
        except (ValueError, RecursionError):
            raise InputError(f"{name} is not JSON; give reports that were saved with --out or --json") from None
    elif not isinstance(source, Mapping):
        raise InputTypeError(f"{name!r} must be a report, its summary or a path, not {type(source).__name__}")
    is_report = isinstance(source, Mapping) and isinstance(source.get("signature"), str)
    summary = migrate_summary(source, name) if is_report else {}
    if not isinstance(summary.get("settings"), dict) or summary["settings"].get("job") not in jobs:
        raise InputError(f"{name} is not a result of ffas {' or '.join(jobs)}")
    return summary


def require_equal(values: Mapping[str, Mapping[str, Any]], action: str, advice: str) -> None:
    """Raise unless every report has the same `values`, such as its settings."""
    (first_name, first), *others = values.items()
    for name, other in others:
        if keys := [key for key in {**first, **other} if first.get(key) != other.get(key)]:
            left, right = (", ".join(f"{key}:{item.get(key)}" for key in keys) for item in (first, other))
            cause = f"one has {left}, and the other {right}"
            raise InputError(f"{first_name!r} and {name!r} cannot be {action} together: {cause}; {advice}")
