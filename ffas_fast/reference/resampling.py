"""Reference implementations of the resampling kernels, for one replication each."""

from collections.abc import Iterator, Sequence
from itertools import islice


def generate_splitmix64(count: int) -> Iterator[int]:
    while True:
        count = (count + 0x9E3779B97F4A7C15) % 2**64
        bits = (count ^ count >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        yield bits ^ bits >> 31


def sum_drawn_rows(rows: Sequence[Sequence[float]], draws: int, start: int) -> list[float]:
    halves = (half for bits in generate_splitmix64(start) for half in divmod(bits, 2**32))
    drawn = [rows[half * len(rows) // 2**32] for half in islice(halves, draws)]
    return [sum(row[column] for row in drawn) for column in (0, 1)]


def sum_random_half(values: Sequence[float], start: int) -> float:
    flags = (bits >> bit_index & 1 for bits in generate_splitmix64(start) for bit_index in range(64))
    return sum(value for value, is_included in zip(values, flags, strict=False) if is_included)
