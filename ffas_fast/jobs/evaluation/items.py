"""Pairing the reference, the mixture and each system's estimates, without decoding anything."""

import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

from ffas_fast.batch.arrays import reindex_like
from ffas_fast.errors import InputError
from ffas_fast.io.audio.listing import AUDIO_SUFFIXES, decode_file_name
from ffas_fast.io.audio.pairing import Listing, pair_ids
from ffas_fast.io.audio.source_directories import check_not_single_source
from ffas_fast.io.joining import IdSource, join_by_id, take_rows
from ffas_fast.jobs.evaluation.audio_inputs import (
    AudioInput,
    AudioInputOptions,
    Recording,
    Recordings,
    has_unique_text_labels,
    read_audio_input,
)

VARYING_DELAY = math.inf
"""The shift of a system whose delay is estimated for each item."""


class Systems(dict[str, Any]):
    """Estimates by system, for a caller who knows that the keys are not ids."""


class Item(NamedTuple):
    """One utterance or mixture. An estimate is None if its system has none with this id."""

    id: str | int
    reference: Recordings | None
    estimates: tuple[Recordings | None, ...]
    mixture: Recording | None = None
    transcript: str | None = None
    shifts: tuple[float, ...] = ()
    """For each estimate, the seconds of delay to undo. Empty if there are none."""


@dataclass
class PairingInfo:
    """What a report says of how the items were paired. It holds no audio."""

    unpaired: dict[str, list[str]] = field(default_factory=dict)
    """By system, the ids of estimates that have no reference."""
    rules: dict[str, str] = field(default_factory=dict)
    """By system, how its files were paired if not by equal ids."""
    ignored_directories: list[str] = field(default_factory=list)
    """Those beside a separation set's sources that hold no mixtures."""


@dataclass
class PairedDataset:
    systems: list[str]
    reference: AudioInput | None
    ids: list[str] | None
    count: int
    estimates: list[list[Any]] = field(default_factory=list)
    """For each system, its recordings in the order of the items."""
    mixtures: list[Any] | None = None
    pairing: PairingInfo = field(default_factory=PairingInfo)
    kinds: set[type] = field(default_factory=set)
    """The types of the recordings: `str`, `ndarray` or both."""
    original_ids: list[list[str | None]] = field(default_factory=list)
    """For each system, the ids that its recordings had before they were paired."""
    paths: list[Any] = field(default_factory=list)
    """The arguments, any of which may be the path of a directory, a file or a list."""

    @property
    def sources(self) -> int:
        return 1 if self.reference is None else self.reference.sources

    @property
    def mixture_directories(self) -> list[str]:
        """Those that lie beside the references of a separation set."""
        return self.reference.directories.mixture_directories if self.reference and self.reference.directories else []

    def use_mixture_directory(self) -> None:
        names = self.mixture_directories
        if not (names and self.reference and self.reference.directories and self.ids):
            raise InputError("si_sdri and sdri need the unprocessed audio; give it with `mixture`")
        if len(names) > 1:
            raise InputError(
                f"{self.reference.name} has several mixtures ({', '.join(names)}); name the one that was "
                f"separated, as in mixture={str(Path(self.reference.name, names[0]))!r}"
            )
        self.mixtures = list(map(self.reference.directories.others[names[0]].get, self.ids))

    def select_group_ids(self, pattern: str | None) -> list[str] | None:
        """The reference's ids, unless only the estimates' have the pattern, as they have the SNR in the DNS sets."""
        with suppress(re.error, TypeError):  # plan_resampling explains a bad pattern
            if pattern is not None and self.ids and not any(map(re.compile(pattern).search, self.ids)):
                return [
                    next((name for name in names if name and re.search(pattern, name)), key)
                    for key, *names in zip(self.ids, *self.original_ids, strict=True)
                ]
        return self.ids

    def items(self) -> list[Item]:
        references = repeat(None) if self.reference is None else self.reference.recordings
        estimates = zip(*self.estimates, strict=True)
        return list(map(Item, self.ids or range(self.count), references, estimates, self.mixtures or repeat(None)))


def pair_inputs(
    reference: Any, estimate: Any, mixture: Any, options: AudioInputOptions, id_pattern: str | None
) -> PairedDataset:
    options = options._replace(lengths=reindex_like(reference, options.lengths, "lengths"))
    reference_input = None if reference is None else read_audio_input(reference, "reference", options)
    named = _name_systems(estimate, reference, reference_input)
    # A Series with text labels joins by them, unless another input has only positions to go by.
    if all(_can_have_ids(audio) for audio in (reference, mixture, *named.values()) if audio is not None):
        options = options._replace(joins_by_label=True)
        reference_input = (
            read_audio_input(reference, "reference", options) if has_unique_text_labels(reference) else reference_input
        )
    has_sources = reference_input is not None and reference_input.sources > 1
    options = options._replace(
        has_source_directories=has_sources, has_source_axis=options.has_source_axis or has_sources
    )
    first_input = next(iter(named.values())) if reference is None else reference

    def read(audio: Any, name: str) -> AudioInput:
        return read_audio_input(reindex_like(first_input, audio, name), name, options)

    inputs = {
        name: read(audio, "estimate" if len(named) == 1 else f"estimate {name!r}") for name, audio in named.items()
    }
    primary = reference_input or _merge_items(list(inputs.values()), id_pattern)
    dataset = PairedDataset(
        list(named), reference_input, primary.ids, len(primary.recordings), paths=[reference, mixture, *named.values()]
    )
    mixture_input = None if mixture is None else read(mixture, "mixture")
    if mixture_input is not None:
        if mixture_input.sources > 1:
            raise InputError(f"{mixture_input.name} has {mixture_input.sources} sources, but a mixture is one signal")
        dataset.mixtures = _pair_recordings(primary, mixture_input, id_pattern).recordings
    for system, audio_input in inputs.items():
        check_not_single_source(reference, named[system])
        column, original_ids, unpaired, rule = _pair_recordings(
            primary, _match_source_count(audio_input, primary, mixture_input), id_pattern
        )
        dataset.estimates.append(column)
        dataset.original_ids.append(original_ids)
        dataset.pairing.unpaired |= {system: unpaired} if unpaired else {}
        dataset.pairing.rules |= {system: rule} if rule else {}
    if primary.directories:
        dataset.pairing.ignored_directories = [
            name for name in primary.directories.others if name not in dataset.mixture_directories
        ]
    dataset.kinds = {
        _get_recording_type(audio_input)
        for audio_input in (reference_input, mixture_input, *inputs.values())
        if audio_input is not None
    }
    return dataset


def _can_have_ids(audio: Any) -> bool:
    return isinstance(audio, str | os.PathLike | Mapping) or has_unique_text_labels(audio)


def _get_recording_type(audio_input: AudioInput) -> type:
    first = audio_input.recordings[0]
    return str if audio_input.directories else type(first[0] if isinstance(first, tuple) else first)


def _name_systems(estimate: Any, reference: Any, reference_input: AudioInput | None) -> dict[str, Any]:
    if isinstance(estimate, str | os.PathLike):
        path = Path(os.path.abspath(estimate))  # noqa: PTH100 (resolving would rename a link)
        return {decode_file_name(path.name if os.path.isdir(path) else path.stem): estimate}  # noqa: PTH112
    if not isinstance(estimate, Mapping) or _is_by_id(estimate, reference, reference_input):
        return {"estimate": estimate}
    named = {decode_file_name(str(name)): audio for name, audio in estimate.items()}
    if not named or len(named) < len(estimate):
        raise InputError("estimate needs at least one system, each with a name of its own")
    return named


def _is_by_id(estimate: Mapping[Any, Any], reference: Any, reference_input: AudioInput | None) -> bool:
    """Whether the keys are ids, and not the names of systems. Beside a reference with ids, a system needs them too."""
    if not estimate or isinstance(estimate, Systems):
        return False
    if reference_input is None:
        return all(_is_audio_file(audio) or _is_one_signal(audio) for audio in estimate.values())
    if reference_input.is_single or any(map(_holds_items, estimate.values())):
        return False
    if has_unique_text_labels(reference):
        return any(key in reference.index for key in estimate)
    if reference_input.ids is None:
        return False
    # One file can also be a whole system, which pairs by the file's name.
    return not all(map(_is_audio_file, estimate.values())) or not set(reference_input.ids).isdisjoint(
        map(str, estimate)
    )


def _holds_items(audio: Any) -> bool:
    return _can_have_ids(audio) and not _is_audio_file(audio)


def _is_audio_file(audio: Any) -> bool:
    return isinstance(audio, str | os.PathLike) and os.fspath(audio).lower().endswith(AUDIO_SUFFIXES)


def _is_one_signal(audio: Any) -> bool:
    return getattr(audio, "ndim", 0) == 1 and getattr(audio.dtype, "kind", "") not in ("O", "U")


def _merge_items(inputs: list[AudioInput], id_pattern: str | None) -> AudioInput:
    """Without a reference, the items are the first system's and those that only later systems have."""
    primary = inputs[0]
    for audio_input in inputs[1:]:
        if primary.ids is not None and (extra_ids := _pair_recordings(primary, audio_input, id_pattern).unpaired):
            primary = primary._replace(
                ids=primary.ids + extra_ids, recordings=primary.recordings + [None] * len(extra_ids)
            )
    return primary


def _match_source_count(audio_input: AudioInput, reference: AudioInput, mixture: AudioInput | None) -> AudioInput:
    """The input itself if it has as many sources as the reference. The mixture, as a baseline, stands for each."""
    if audio_input.sources == reference.sources:
        return audio_input
    if audio_input.sources == 1 and _is_a_mixture(audio_input, reference, mixture):
        return audio_input._replace(
            recordings=[(recording,) * reference.sources for recording in audio_input.recordings]
        )
    location = f" in the directories {', '.join(reference.directories.sources)}" if reference.directories else ""
    raise InputError(
        f"{reference.name} has {reference.sources} sources for each item{location}, "
        f"but {audio_input.name} has {audio_input.sources}; "
        "give the estimates the same structure, with each mixture's name in every directory. Only for a system that is "
        "told which source to extract, give that source's references alone"
    )


def _is_a_mixture(audio_input: AudioInput, reference: AudioInput, mixture: AudioInput | None) -> bool:
    if _get_recording_type(audio_input) is not str:
        return False
    known_values = [] if mixture is None or _get_recording_type(mixture) is not str else mixture.recordings
    if directories := reference.directories:
        known_values = [
            *known_values,
            *(path for name in directories.mixture_directories for path in directories.others[name].values()),
        ]
    return os.path.realpath(audio_input.recordings[0]) in map(os.path.realpath, known_values)


class _PairedRecordings(NamedTuple):
    """Estimates and their ids in the reference's order, the ids left over, and the rule that paired them."""

    recordings: list[Any]
    ids: list[str | None]
    unpaired: list[str]
    rule: str


def _pair_recordings(reference: AudioInput, estimate: AudioInput, id_pattern: str | None) -> _PairedRecordings:
    if (reference.is_single and estimate.is_single) or reference.ids is estimate.ids is None:
        if (count := len(reference.recordings)) != len(estimate.recordings):
            raise InputError(f"{reference.name} has {count} items, but {estimate.name} has {len(estimate.recordings)}")
        if id_pattern is not None and not reference.is_single:
            raise InputError(f"id_pattern pairs items by id, but {reference.name} has no ids")
        return _PairedRecordings(estimate.recordings, [None] * count, [], "")
    if reference.ids is None or estimate.ids is None:
        with_ids, without_ids = (reference, estimate) if reference.ids else (estimate, reference)
        raise InputError(f"the items of {with_ids.name} have ids, but those of {without_ids.name} have none to pair by")
    positions, rule = pair_ids(Listing(reference.name, reference.ids), Listing(estimate.name, estimate.ids), id_pattern)
    paired_rows = set(positions)
    unpaired = [key for index, key in enumerate(estimate.ids) if index not in paired_rows]
    recordings = [None if index is None else estimate.recordings[index] for index in positions]
    return _PairedRecordings(
        recordings, [None if index is None else estimate.ids[index] for index in positions], unpaired, rule
    )


def attach_transcripts(items: list[Item], source: Any, format: str | None, encoding: str) -> list[Item]:
    """The items with their true transcripts: by id, or by position if the audio has no ids."""
    from ffas_fast.batch.text import make_text_column
    from ffas_fast.io.transcripts.reading import read_transcripts

    ids, has_ids = [str(item.id) for item in items], isinstance(items[0].id, str)
    # Transcripts often name a file without its directories. That serves if no two files share a name.
    names = [key.rpartition("/")[2] for key in ids]
    names = names if len(set(names)) == len(ids) else ids
    if len(items) == 1 and isinstance(source, str):
        is_path = os.path.exists(source) or os.sep in source or Path(source).suffix[1:].isalpha()  # noqa: PTH110
        source = source if is_path else [source]
    transcripts = read_transcripts(
        source, format=format, encoding=encoding, known_ids={*ids, *names} if has_ids else ()
    )
    texts = make_text_column(transcripts.texts, transcripts.source).get_strings(slice(0, None))
    if transcripts.ids is not None:
        known_values = set(transcripts.ids)
        audio = IdSource(
            "the audio", ids, keys=[key if key in known_values else name for key, name in zip(ids, names, strict=True)]
        )
        texts = take_rows(texts, join_by_id([audio, IdSource(transcripts.source, transcripts.ids)], "keep").rows[1])
        if missing := [key for key, text in zip(ids, texts, strict=True) if text is None]:
            raise InputError(
                f"{transcripts.source} has no transcript for {len(missing)} of {len(ids)} items, such as "
                f"{missing[0]!r}; its own ids look like {transcripts.ids[0]!r}"
                + ("" if has_ids else ". Give the audio as a mapping from id, or the transcripts as a list")
            )
    elif has_ids and len(items) > 1:
        raise InputError(f"the audio has ids, such as {ids[0]!r}, so the transcripts need them too")
    elif len(texts) != len(items):
        raise InputError(f"there are {len(texts)} transcripts for {len(items)} audio items")
    return [item._replace(transcript=text) for item, text in zip(items, texts, strict=True)]
