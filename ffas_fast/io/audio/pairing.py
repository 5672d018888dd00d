"""Finding each reference's estimate by id, also where a system has renamed its files."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product, takewhile
from typing import NamedTuple

from ffas_fast.errors import InputError
from ffas_fast.io.joining import IdSource, join_by_id, take_rows

_FILE_ID = re.compile(r"fileid_(\d+)")
"""The DNS Challenge's convention."""
_TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)
_DIGITS = re.compile(r"\d+")


class Listing(NamedTuple):
    name: str
    """The path or parameter name, for messages."""
    ids: Sequence[str]


class Pairing(NamedTuple):
    positions: list[int | None]
    """For each reference, the index of its estimate, if it has one."""
    rule: str = ""
    """How the ids were matched, if the user did not say and they are not equal."""


def pair_ids(reference: Listing, estimate: Listing, id_pattern: str | None) -> Pairing:
    if id_pattern is not None:
        return _pair_by_pattern(reference, estimate, id_pattern)
    pairing = (
        _pair_by_name(reference.ids, estimate.ids)
        or _pair_by_file_id(reference.ids, estimate.ids)
        or _pair_without_affixes(reference.ids, estimate.ids)
    )
    if pairing is None:
        raise InputError(
            f"{reference.name} and {estimate.name} share no id: the first has {reference.ids[0]!r} and the "
            f"second {estimate.ids[0]!r}. Files pair by relative path without extension, or by wav.scp ids; "
            "to pair them by a part of that, give a regular expression for it with id_pattern"
        )
    return pairing


def _look_up_indexes(reference_keys: Sequence[str | None], estimate_keys: Sequence[str | None]) -> list[int | None]:
    """The index in `estimate_keys` of each key in `reference_keys`. A key of None matches nothing."""
    indexes = [index for index, key in enumerate(estimate_keys) if key is not None]
    sources = [
        IdSource("the files", [key for key in keys if key is not None]) for keys in (reference_keys, estimate_keys)
    ]
    return list(take_rows(indexes, join_by_id(sources, "keep").rows[1]))


def _count_paired(positions: list[int | None]) -> int:
    return len(positions) - positions.count(None)


def _pair_by_name(reference: Sequence[str], estimate: Sequence[str]) -> Pairing | None:
    positions = _look_up_indexes(reference, estimate)
    if None in positions:  # names that differ in letter case alone pair up, if that is unambiguous
        missing = {index: reference[index].casefold() for index, position in enumerate(positions) if position is None}
        unpaired = {
            position: estimate[position].casefold() for position in set(range(len(estimate))).difference(positions)
        }
        reference_counts, estimate_counts = Counter(missing.values()), Counter(unpaired.values())
        positions_by_key = {key: position for position, key in unpaired.items()}
        for index, key in missing.items():
            if reference_counts[key] == estimate_counts[key] == 1:
                positions[index] = positions_by_key[key]
    return Pairing(positions) if _count_paired(positions) else None


def _extract_keys(pattern: re.Pattern[str], ids: Sequence[str]) -> list[str | None]:
    """What the pattern finds in each id: its groups if it has any, or else the whole match."""
    keys = (
        match and ("/".join(match.groups("")) if pattern.groups else match[0]) for match in map(pattern.search, ids)
    )
    return [key or None for key in keys]


def _pair_by_pattern(reference: Listing, estimate: Listing, id_pattern: str) -> Pairing:
    try:
        pattern = re.compile(id_pattern)
    except (re.error, TypeError) as error:
        raise InputError(f"id_pattern {id_pattern!r} is not a regular expression: {error}") from None
    reference_keys, estimate_keys = _extract_keys(pattern, reference.ids), _extract_keys(pattern, estimate.ids)
    if None in reference_keys:
        unmatched = reference.ids[reference_keys.index(None)]
        raise InputError(f"id_pattern {id_pattern!r} finds nothing in {unmatched!r} of {reference.name}")
    for listing, keys in (reference, reference_keys), (estimate, estimate_keys):
        ids_by_key: dict[str, str] = {}
        for key, name in zip(keys, listing.ids, strict=True):
            if key is not None and ids_by_key.setdefault(key, name) != name:
                raise InputError(
                    f"id_pattern {id_pattern!r} finds {key!r} in both {ids_by_key[key]!r} and {name!r} of "
                    f"{listing.name}; it must find something different in each"
                )
    positions = _look_up_indexes(reference_keys, estimate_keys)
    if not _count_paired(positions):
        raise InputError(
            f"id_pattern {id_pattern!r} pairs nothing: it finds {reference_keys[0]!r} in {reference.ids[0]!r} of "
            f"{reference.name}, and {estimate_keys[0]!r} in {estimate.ids[0]!r} of {estimate.name}"
        )
    return Pairing(positions)


def _pair_by_file_id(reference: Sequence[str], estimate: Sequence[str]) -> Pairing | None:
    reference_keys, estimate_keys = _extract_keys(_FILE_ID, reference), _extract_keys(_FILE_ID, estimate)
    if any(None in keys or len(set(keys)) < len(keys) for keys in (reference_keys, estimate_keys)):
        return None
    positions = _look_up_indexes(reference_keys, estimate_keys)
    return Pairing(positions, "by their fileid numbers") if _count_paired(positions) else None


class _Trimmed(NamedTuple):
    prefix: str
    suffix: str
    ids: list[str]
    distinct: set[str]


def _find_shared_start(names: list[list[str]]) -> list[str]:
    return [tokens[0] for tokens in takewhile(lambda tokens: len(set(tokens)) == 1, zip(*names, strict=False))]


def _iterate_trimmings(ids: Sequence[str]) -> Iterator[_Trimmed]:
    """Each way to drop a prefix and a suffix that all the file names have. None splits a word or a number."""
    parts = [key.rpartition("/") for key in ids]
    names = [_TOKEN.findall(name) for _, _, name in parts]
    shared_prefix, shared_suffix = _find_shared_start(names), _find_shared_start([name[::-1] for name in names])
    min_size = min(map(len, names))
    for prefix_size, suffix_size in product(range(len(shared_prefix) + 1), range(len(shared_suffix) + 1)):
        if prefix_size + suffix_size < min_size:
            prefix, suffix = "".join(shared_prefix[:prefix_size]), "".join(shared_suffix[:suffix_size][::-1])
            trimmed_ids = [
                directory + slash + name[len(prefix) : len(name) - len(suffix)] for directory, slash, name in parts
            ]
            if any(map(str.isalnum, trimmed_ids[0].rpartition("/")[2])):
                yield _Trimmed(prefix, suffix, trimmed_ids, set(trimmed_ids))


def _pair_without_affixes(reference: Sequence[str], estimate: Sequence[str]) -> Pairing | None:
    """The pairing in which every file of the smaller listing is paired, if there is exactly one."""
    pairings: dict[tuple[int | None, ...], Pairing] = {}
    for trimmed_reference, trimmed_estimate in product(_iterate_trimmings(reference), _iterate_trimmings(estimate)):
        if not (
            trimmed_reference.distinct <= trimmed_estimate.distinct
            or trimmed_estimate.distinct <= trimmed_reference.distinct
        ):
            continue
        # p232_001 and p257_001 are two recordings, not two names for one.
        numbers = [
            Counter(_DIGITS.findall(f"{trimmed.prefix} {trimmed.suffix}"))
            for trimmed in (trimmed_reference, trimmed_estimate)
        ]
        if numbers[0] - numbers[1] and numbers[1] - numbers[0]:
            continue
        positions = _look_up_indexes(trimmed_reference.ids, trimmed_estimate.ids)
        index, position = next((index, position) for index, position in enumerate(positions) if position is not None)
        rule = f"by the part of their names that varies, as {estimate[position]} with {reference[index]}"
        pairings[tuple(positions)] = Pairing(positions, rule)
    return next(iter(pairings.values())) if len(pairings) == 1 else None
