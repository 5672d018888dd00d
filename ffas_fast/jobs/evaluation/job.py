"""Audio evaluation as a job for the runner."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from ffas_fast.batch.threads import split_by_cost
from ffas_fast.errors import InputError
from ffas_fast.jobs.evaluation.audio_inputs import Recordings
from ffas_fast.jobs.evaluation.items import Item
from ffas_fast.jobs.evaluation.measuring import Measured, add_own_metric, measure_group
from ffas_fast.jobs.evaluation.recognition import Waveforms, add_recognition, collect_waveforms
from ffas_fast.jobs.evaluation.results import Results
from ffas_fast.jobs.evaluation.settings import Settings
from ffas_fast.jobs.running import fingerprints
from ffas_fast.jobs.running.protocol import Identity, Inputs, Row
from ffas_fast.text.normalisers import get_normaliser_signature

# The minimum and maximum sample count of a group, over all signals. Metrics from extras and users' functions are slow
# enough to distribute item by item, and a model needs full batches. Signals that are already in memory take no more
# of it, and their kernels use every thread within one group.
_GROUP_WITH_MODEL = 1_000_000, 8_000_000
_GROUP_WITH_SLOW_METRICS = 1, 500_000
_GROUP_OF_FILES = 400_000, 6_000_000
_GROUP_IN_MEMORY = 30_000_000, 30_000_000
_COST_OF_A_SIGNAL = 4096
_SAMPLES_PER_BYTE = {"flac": 1, ".mp3": 4, ".ogg": 4, "opus": 8}


@dataclass
class AudioJob:
    settings: Settings
    reads_files: bool
    title: str = "Scoring"

    def compute_identity(self) -> Identity:
        settings = self.settings
        identity = {field.name: getattr(settings, field.name) for field in fields(settings)}
        del identity["base_directory"]
        identity["metrics"] = [
            (metric.name, fingerprints.get_signature(metric.function)) for metric in settings.metrics
        ]
        extras = [module for metric in settings.metrics if metric.extra for module in metric.extra.modules]
        packages = [*fingerprints.SIGNAL_PACKAGES, *extras]
        if settings.transcriber is None:
            del identity["normalize"], identity["delimiter"]
        else:
            from ffas_fast.asr import Transcriber

            packages += [*fingerprints.MODEL_PACKAGES, "whisper-normalizer"]
            normalize = identity["normalize"]
            identity["normalize"] = (
                fingerprints.get_signature(normalize) if callable(normalize) else get_normaliser_signature(normalize)
            )
            identity["transcriber"] = fingerprints.get_signature(identity["transcriber"])
            if isinstance(model := settings.transcriber, Transcriber):
                identity |= fingerprints.describe_model(model)
        return fingerprints.list_versions(packages) | identity

    def list_inputs(self, item: Item) -> list[Inputs]:
        reference, mixture = self._describe_inputs(item.reference), self._describe_inputs(item.mixture)
        files, values = reference.files + mixture.files, (reference.values, mixture.values, item.transcript)
        shifts = item.shifts or (0.0,) * len(item.estimates)
        return [
            Inputs(files + estimate.files, (*values, estimate.values, shift))
            for estimate, shift in zip(map(self._describe_inputs, item.estimates), shifts, strict=True)
        ]

    def select_rows(self, item: Item, indices: list[int]) -> Item:
        return item._replace(
            estimates=tuple(item.estimates[index] for index in indices),
            shifts=item.shifts and tuple(item.shifts[index] for index in indices),
        )

    def split_groups(self, items: Sequence[Item], threads: int, identity: Identity) -> list[slice]:
        settings = self.settings
        if settings.transcriber is not None:
            min_size, max_size = _GROUP_WITH_MODEL
        elif any(metric.extra or metric.function for metric in settings.metrics):
            min_size, max_size = _GROUP_WITH_SLOW_METRICS
        elif self.reads_files or settings.resample or settings.check_delay or identity:
            min_size, max_size = _GROUP_OF_FILES
        else:
            min_size, max_size = _GROUP_IN_MEMORY
        sizes = [
            _estimate_sample_count(item.estimates[0] if item.reference is None else item.reference) for item in items
        ]
        signals = [1 + len(item.estimates) for item in items]
        return split_by_cost(
            (np.array(sizes) + _COST_OF_A_SIGNAL) * signals, threads, min_cost=min_size, max_cost=max_size
        )

    def prepare(self, items: Sequence[Item], threads: int) -> tuple[Measured, Waveforms]:
        """Everything but the models, so that it overlaps with the inference on earlier groups."""
        measured, transcriber = measure_group(self.settings, items, threads), self.settings.transcriber
        return measured, {} if transcriber is None else collect_waveforms(self.settings, transcriber, *measured)

    def finish(self, prepared: tuple[Measured, Waveforms]) -> Results:
        """Users' functions and models need not be safe to call from several threads."""
        settings, ((results, entries), waveforms) = self.settings, prepared
        for metric in settings.metrics:
            if metric.function is not None:
                add_own_metric(metric.name, metric.function, entries, results)
        if settings.transcriber is not None:
            add_recognition(settings, settings.transcriber, entries, waveforms, results)
        return results

    def is_failure(self, row: Row) -> bool:
        return "failures" in row

    def _describe_inputs(self, recordings: Recordings | None) -> Inputs:
        parts = recordings if isinstance(recordings, tuple) else (recordings,)
        directory = self.settings.base_directory
        files = tuple(os.path.join(directory, part) for part in parts if isinstance(part, str))  # noqa: PTH118 (quicker)
        values = (
            fingerprints.digest_array(part) if isinstance(part, np.ndarray) else part and "file" for part in parts
        )
        return Inputs(files, tuple(values))


def check_resumable(settings: Settings) -> None:
    """A saved row can be reused only if the user's functions say that they have not changed."""
    functions: dict[str, object] = {f"the metric {metric.name}": metric.function for metric in settings.metrics}
    if settings.transcriber is not None:
        functions |= {"transcriber": settings.transcriber, "normalize": settings.normalize}
    for name, function in functions.items():
        if callable(function) and fingerprints.get_signature(function) is None:
            raise InputError(
                f"with a journal, {name} needs a `signature` attribute: a str that changes whenever its "
                "output may, such as a version or a model's name and revision"
            )


def _estimate_sample_count(recordings: Recordings | None) -> int:
    """Roughly, for a file: its size is enough to keep groups small, and needs no opening."""
    if isinstance(recordings, np.ndarray):
        return len(recordings)
    if not isinstance(recordings, str):
        return sum(map(_estimate_sample_count, recordings or ()))
    stamp = fingerprints.read_stamp(recordings)
    return int(stamp.size * _SAMPLES_PER_BYTE.get(recordings[-4:].lower(), 0.5)) if stamp else 0
