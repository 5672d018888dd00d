"""What a job resamples for its intervals and tests: single items, or groups of them such as speakers."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from itertools import count, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.arrays import has_text_labels, reindex_like
from ffas_fast.batch.item_values import encode_groups
from ffas_fast.errors import InputError
from ffas_fast.io.files import format_excerpt
from ffas_fast.io.groups import SPEAKER_NAMES, read_groups
from ffas_fast.io.joining import IdSource, join_by_id, take_rows
from ffas_fast.io.tables import Table
from ffas_fast.stats import Bootstrap

MIN_SPEAKERS = 6
"""The fewest units at which the exact paired test can give p < 0.05."""
_MAX_UNITS_FOR_FULL_REPLICATIONS = 50_000
_ID_PREFIXES = "the ids' prefixes"


@dataclass(frozen=True)
class BootstrapOptions:
    """Each field is the parameter of the same name of `score`."""

    groups: Any = None
    group_column: str | None = None
    group_pattern: str | None = None
    confidence: float = 0.95
    replications: int | None = None
    seed: int = 0
    threads: int | None = None


def build_options[Options](kind: type[Options], arguments: Mapping[str, Any]) -> Options:
    """An options dataclass from those of a public function's arguments that are named like its fields."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: arguments[name] for name in names if name in arguments})


@dataclass(frozen=True)
class ItemSet:
    """The items that a job scores, as far as is needed to label them."""

    noun: str
    """In the plural, such as "utterances"."""
    source: str
    """The reference's name in messages."""
    count: int
    ids: list[str] | None = None
    argument: Any = None
    """The reference as it was passed: a path may have an utt2spk beside it, and a Series has labels."""
    encoding: str = "utf-8"
    table: Table | None = None
    skipped: int = 0
    rows: Any = None
    """If items were skipped, the reference's rows that remain."""

    def align_values(self, values: Any, parameter: str, noun: str = "group") -> Any:
        """A value for each item, from a sequence in the reference's order, a mapping from id, or a file of labels."""
        if isinstance(values, str | os.PathLike):
            parameter, values = os.fspath(values), read_groups(os.fspath(values), self.encoding)
        if not (isinstance(values, Mapping) or (self.ids and has_text_labels(values))):
            values = reindex_like(self.argument, values, parameter)
            has_skipped = self.skipped and hasattr(values, "__len__") and len(values) == self.count + self.skipped
            return take_rows(list(values), self.rows) if has_skipped else values
        ids, keys = self.get_ids(parameter), [unicodedata.normalize("NFC", str(key)) for key, _ in values.items()]
        rows = join_by_id([IdSource(self.source, ids), IdSource(parameter, keys)], "keep").rows[1]
        if rows is not None and rows.min() < 0:
            raise InputError(f"{parameter} gives no {noun} for the id {format_excerpt(ids[rows.argmin()])}")
        return take_rows([value for _, value in values.items()], rows)

    def read_column(self, name: str) -> list[str]:
        table = self.table
        if table is None or (column := table.resolve_column(name)) is None:
            columns = f"its columns are {table.header}" if table and table.header else "it has no named columns"
            raise InputError(f"{self.source} has no column {name!r} to group by; {columns}")
        labels = table.get_labels(column)
        if not all(labels):
            raise table.build_cell_error(column, labels.index(""), "every row needs a label")
        return labels

    def get_ids(self, parameter: str) -> list[str]:
        if self.ids is None:
            raise InputError(f"{parameter} refers to {self.noun} by id, but {self.source} has no ids")
        return self.ids


class Grouping(NamedTuple):
    """Each item's label as an integer code from 0, and the label of each code."""

    codes: NDArray[np.int64]
    labels: list[Any]

    @classmethod
    def from_labels(cls, labels: Any, items: ItemSet, parameter: str = "groups") -> "Grouping":
        codes = encode_groups(labels := list(labels) if isinstance(labels, Iterator) else labels)
        if len(codes) != items.count:
            raise InputError(f"{parameter} has {len(codes)} labels, but there are {items.count} {items.noun}")
        rows = np.empty(codes.max() + 1, np.int64)
        rows[codes] = np.arange(len(codes))
        return cls(codes, take_rows(labels.tolist() if hasattr(labels, "tolist") else list(labels), rows))


class Resampling(NamedTuple):
    bootstrap: Bootstrap
    items: ItemSet
    groups: Grouping | None
    speaker_source: str | None = None
    """Where the groups were found, if the user gave none."""
    fixed_speaker_count: int = 0
    """How many speakers are known, if they are too few to resample."""

    @property
    def unit(self) -> str:
        return self.items.noun if self.groups is None else "speakers" if self.speaker_source else "groups"

    @property
    def unit_count(self) -> int:
        return self.items.count if self.groups is None else len(self.groups.labels)

    @property
    def settings(self) -> dict[str, object]:
        settings = {name: getattr(self.bootstrap, name) for name in ("confidence", "replications", "seed")}
        return {"resample": self.unit if self.groups is None else f"{self.unit_count}-groups", **settings}

    @property
    def summary(self) -> dict[str, object]:
        summary: dict[str, object] = {"unit": self.unit, "count": self.unit_count, "from": self.speaker_source}
        return summary | ({"holds_for_speakers": self.fixed_speaker_count} if self.fixed_speaker_count else {})

    @property
    def significance_level(self) -> float:
        return round(1 - self.bootstrap.confidence, 12)

    @property
    def speaker_clause(self) -> str:
        """Empty unless the speakers are too few to generalise from."""
        speakers = "that 1 speaker" if self.fixed_speaker_count == 1 else f"those {self.fixed_speaker_count} speakers"
        return f"the result holds for {speakers} only" if self.fixed_speaker_count else ""

    @property
    def note(self) -> str:
        if self.fixed_speaker_count:
            return f"Intervals resample {self.unit}, as there are under {MIN_SPEAKERS} speakers: {self.speaker_clause}."
        if self.groups is None:
            return f"Intervals resample {self.unit}. If they share speakers or calls, give those as groups."
        if self.speaker_source:
            return f"Intervals resample {self.unit_count:,} speakers, found in {self.speaker_source}."
        advice = " For a table by label that leaves the tests unchanged, use --by (by=) in place of groups."
        return f"Intervals resample groups, of which there are {self.unit_count:,}." + advice * (
            self.unit_count < MIN_SPEAKERS
        )

    def build_label_columns(self, name_key: str, names: list[str]) -> dict[str, NDArray[Any]]:
        """The first per-item columns of a table that lists every item under each name in turn."""
        ids = np.arange(self.items.count) if self.items.ids is None else np.array(self.items.ids, object)
        columns = {name_key: np.array(names, object).repeat(len(ids)), "id": np.tile(ids, len(names))}
        return columns | (
            {"group": np.tile(np.fromiter(self.groups.labels, object)[self.groups.codes], len(names))}
            if self.groups
            else {}
        )


def plan_resampling(items: ItemSet, options: BootstrapOptions) -> Resampling:
    if sum(option is not None for option in (options.groups, options.group_column, options.group_pattern)) > 1:
        raise InputError("give only one of `groups`, `group_column` and `group_pattern`")
    labels, groups, speaker_source, fixed_speaker_count = None, None, None, 0
    if options.group_column is not None:
        labels = items.read_column(options.group_column)
    elif options.group_pattern is not None:
        labels = _search_ids(items, options.group_pattern)
    elif options.groups is None:
        groups, speaker_source = _find_speakers(items)
    elif options.groups is not False:
        labels = items.align_values(options.groups, "groups")
    groups = groups if labels is None else Grouping.from_labels(labels, items)
    if groups and speaker_source and not MIN_SPEAKERS <= len(groups.labels) < items.count:
        # One prefix without a digit, as in utt_1 and utt_2, names no speaker.
        is_generic = (
            speaker_source == _ID_PREFIXES and len(groups.labels) == 1 and not re.search(r"\d", groups.labels[0])
        )
        fixed_speaker_count = len(groups.labels) if len(groups.labels) < items.count and not is_generic else 0
        groups, speaker_source = None, None
    confidence, replications = options.confidence, options.replications
    if replications is None:  # a replication's cost grows with the units, while the interval that it refines shrinks
        has_many_units = (len(groups.labels) if groups else items.count) > _MAX_UNITS_FOR_FULL_REPLICATIONS
        replications = 1000 if has_many_units and confidence == 0.95 else 10_000
    codes, seed, threads = groups.codes if groups else None, options.seed, options.threads
    bootstrap = Bootstrap(groups=codes, confidence=confidence, replications=replications, seed=seed, threads=threads)
    return Resampling(bootstrap, items, groups, speaker_source, fixed_speaker_count)


def _find_speakers(items: ItemSet) -> tuple[Grouping | None, str | None]:
    """Each item's speaker, from the first source that has them all, and that source."""
    table = items.table
    if table and (column := table.find(SPEAKER_NAMES)) is not None and all(labels := table.get_labels(column)):
        return Grouping.from_labels(labels, items), "the speaker column"
    if items.ids is None:
        return None, None
    if isinstance(items.argument, str | os.PathLike):
        path = Path(items.argument)
        with suppress(InputError):  # there is none, or it belongs to another test set
            labels = items.align_values((path if path.is_dir() else path.parent) / "utt2spk", "groups")
            return Grouping.from_labels(labels, items), "utt2spk"
    if re.search(r"/[^/_-]+\Z", items.ids[0]):  # in spk1/001 and spk2/001, the shared name is not a speaker's
        return None, None
    # Each file name up to its first - or _. There may be millions, so they are split only at separators that occur.
    joined_ids, names = "".join(items.ids), iter(items.ids)
    for separator, split, part in ("/", str.rpartition, 2), ("-", str.partition, 0), ("_", str.partition, 0):
        if separator in joined_ids:
            names = map(itemgetter(part), map(split, names, repeat(separator)))
    codes: defaultdict[str, int] = defaultdict(count().__next__)
    return Grouping(np.fromiter(map(codes.__getitem__, names), np.int64, items.count), list(codes)), _ID_PREFIXES


def _search_ids(items: ItemSet, pattern: str) -> list[str]:
    try:
        compiled = re.compile(pattern)
    except (re.error, TypeError) as error:
        raise InputError(f"group_pattern {pattern!r} is not a regular expression: {error}") from None
    ids, part = items.get_ids("group_pattern"), min(compiled.groups, 1)
    labels = [(match and match[part]) or "" for match in map(compiled.search, ids)]
    if not all(labels):
        raise InputError(f"group_pattern {pattern!r} finds nothing in the id {format_excerpt(ids[labels.index('')])}")
    return labels
