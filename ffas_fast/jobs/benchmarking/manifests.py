"""The transcripts that a benchmark keeps: a directory for each model, with a manifest for each condition."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from ffas_fast.errors import InputError
from ffas_fast.io.audio.listing import encode_file_name
from ffas_fast.io.files import FilePath
from ffas_fast.io.output import Output, format_json_line, read_json_rows
from ffas_fast.jobs.reports.redaction import redact_reason
from ffas_fast.jobs.running.protocol import Row

DIRECTORY = "transcripts"
_OTHER_KEYS = "id", "audio_filepath", "duration", "time", "text", "error"
_MAX_NAME_LENGTH = 60


def build_file_names(names: Iterable[str], advice: str) -> dict[str, str]:
    """A file name for each name that is safe on any disk, including one that ignores case."""
    file_names: dict[str, str] = {}
    owners: dict[str, str] = {}
    for name in names:
        file_names[name] = encode_file_name(re.sub(r"[^\w.+=-]+", "-", name)[-_MAX_NAME_LENGTH:].strip(".") or "-")
        if (owner := owners.setdefault(file_names[name].casefold(), name)) != name:
            raise InputError(f"{owner!r} and {name!r} would be saved under the same name; {advice}")
    return file_names


def resolve_transcript_key(hypothesis_column: object) -> str:
    key = "pred_text" if hypothesis_column is None else str(hypothesis_column)
    if key in _OTHER_KEYS or not key.isidentifier():
        raise InputError(f"hypothesis_column names a new key in the manifests, so it cannot be {key!r}")
    return key


class Manifests:
    """One model's manifests. The constructor checks that they can be written, with `sizes` rows in each condition."""

    def __init__(
        self, directory: Path, sizes: Mapping[str, int], inputs: Collection[FilePath], overwrite: bool, key: str
    ) -> None:
        names = build_file_names(sizes, "rename one condition")
        self.paths = {condition: directory / f"{name}.jsonl" for condition, name in names.items()}
        self._key, self._outputs, self._earlier_ids = key, {}, {}
        for condition, path in self.paths.items():
            self._outputs[condition] = output = Output(directory, "ffas-benchmark", [path.name], (), inputs, overwrite)
            self._earlier_ids[condition] = {str(row.get("id")) for row in read_json_rows(path) if "error" not in row}
            output.check()
            output.check_no_items_lost(self._earlier_ids[condition], sizes[condition])

    def write(self, rows: Mapping[str, list[Row]], references: Mapping[str, str]) -> None:
        for condition, output in self._outputs.items():
            failures = [row for row in rows[condition] if "reason" in row]
            output.check_no_items_lost(self._earlier_ids[condition], len(rows[condition]), failures)
        for condition, output in self._outputs.items():
            with output.stage_files() as staging, staging.open_text(self.paths[condition].name) as file:
                file.writelines(format_json_line(self._build_row(row, references)) for row in rows[condition])

    def _build_row(self, row: Row, references: Mapping[str, str]) -> Row:
        """A failed clip has an empty transcript, so that no later scoring can skip it, and adds nothing to RTFx."""
        saved = {name: row.get(name, 0.0) for name in ("id", "audio_filepath", "duration", "time")}
        saved |= {"text": references[row["id"]], self._key: row.get("pred_text", "")}
        return saved | {"error": redact_reason(row["reason"])} if "reason" in row else saved
