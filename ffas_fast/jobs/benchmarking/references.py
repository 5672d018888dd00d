"""A benchmark's references, joined with its scenes, and the scoring of a model against them."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ffas_fast.errors import InputError
from ffas_fast.io.files import format_excerpt
from ffas_fast.io.joining import IdSource, join_by_id, take_rows
from ffas_fast.io.options import InputOptions
from ffas_fast.io.transcripts.reading import read_joined
from ffas_fast.jobs.benchmarking.scenes import Scenes
from ffas_fast.jobs.comparison.resampling import BootstrapOptions
from ffas_fast.jobs.running.protocol import Row
from ffas_fast.jobs.scoring.inputs import TextOptions, TranscriptInputs, read_inputs, read_strings
from ffas_fast.jobs.scoring.metrics import METRIC_BY_UNIT
from ffas_fast.jobs.scoring.system_errors import SystemErrors


class References:
    """The constructor validates every option that concerns text, so that none fails after a model has run.

    Attributes:
        scenes: The audio to transcribe, under the references' ids.
        texts: The reference of each of those ids.
        missing_counts: How many of those ids each condition lacks.
    """

    def __init__(
        self, source: Any, scenes: Scenes, options: InputOptions, text: TextOptions, bootstrap: BootstrapOptions
    ) -> None:
        has_ids = not (options.join_lines and isinstance(source, str | os.PathLike) and not Path(source).is_dir())
        self.scenes = _join_scenes(scenes, source, options) if has_ids else scenes
        ids = sorted(set().union(*self.scenes.values()))
        if not has_ids and len(ids) > 1:
            raise InputError(
                f"join_lines makes {source} one utterance, but the scenes have {len(ids):,}; "
                "give a directory with a transcript for each recording"
            )
        # With the ids as its texts, a hypothesis shows which reference each id joins. References without audio go.
        hypothesis = {"ids": {key: key for key in ids} if has_ids else ids}
        inputs = read_inputs(
            source, hypothesis, replace(options, missing="skip" if has_ids else "error"), text, bootstrap
        )
        self.texts = dict(zip(read_strings(inputs.hypotheses["ids"]), read_strings(inputs.reference), strict=True))
        self.missing_counts = {name: len(ids) - len(files) for name, files in self.scenes.items()}
        self.options, self.resampling, self._inputs = text, inputs.resampling, inputs
        inputs.require_tokens(METRIC_BY_UNIT[text.unit].count(inputs, "ids").lengths)

    def measure(self, rows: Mapping[str, list[Row]]) -> dict[str, SystemErrors]:
        """By condition. A clip that failed or is missing has an empty transcript, and so is never left out."""
        hypotheses = {}
        for condition, condition_rows in rows.items():
            texts = dict.fromkeys(self.texts, "") | {row["id"]: row.get("pred_text", "") for row in condition_rows}
            hypotheses[condition] = replace(self._inputs.hypotheses["ids"], texts=list(texts.values()), missing_count=0)
        inputs = TranscriptInputs.prepare(self._inputs.reference, hypotheses, self.options, self.resampling, "empty")
        return {condition: SystemErrors(inputs, condition) for condition in rows}


def _join_scenes(scenes: Scenes, source: Any, options: InputOptions) -> Scenes:
    """The files to transcribe, under the ids that the references use: relative paths, or else file names."""
    keys = sorted(set().union(*scenes.values()))
    names = {key: key.rpartition("/")[2] for key in keys}
    candidates = {*keys, *names.values()} if len(set(names.values())) == len(keys) else set(keys)
    probe = {"the scenes": {key: key for key in sorted(candidates)}}
    reference_ids = set(read_joined(source, probe, replace(options, missing="skip"))[1]["the scenes"].texts)
    ids = {
        key: key if key in reference_ids else names[key]
        for key in keys
        if key in reference_ids or names[key] in reference_ids
    }
    if (unknown := [key for key in keys if key not in ids]) and options.missing != "skip":
        raise InputError(
            f"the transcripts lack {len(unknown):,} of the scenes' ids, such as {format_excerpt(unknown[0])}; choose "
            "the "
            'directories with `conditions`, or pass missing="skip" to score the ids that all have'
        )
    advice = "; choose the directories with `conditions`"
    sources = [IdSource(f"the condition {name!r}", list(files), advice=advice) for name, files in scenes.items()]
    join = join_by_id([IdSource("the other conditions", list(ids)), *sources], options.missing)
    joined_keys = set(take_rows(list(ids), join.rows[0]))
    return {
        name: {ids[key]: path for key, path in files.items() if key in joined_keys} for name, files in scenes.items()
    }
