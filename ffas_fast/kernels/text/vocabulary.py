"""A hash table of symbol sequences, which gives equal words one id across utterances.

The tokeniser's word tokens are unique only within a pair. These functions read its `WORD_SYMBOLS` output: the symbols
of each word, with a `SEPARATOR` between words. A hash (FNV-1a) finds candidates, and a comparison of all symbols
confirms them.
"""

from typing import NamedTuple

from ffas_fast.kernels.machine import to_signed
from ffas_fast.kernels.machine.lanes import count_leading_zeros
from ffas_fast.kernels.machine.memory import are_bytes_equal, clear, read, slice_array, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import Integers, Tokens
from ffas_fast.kernels.text.character_table import SEPARATOR

SLOTS_PER_ENTRY = 4
INITIAL_HASH = 0x811C9DC5

_FNV_PRIME = 0x01000193


class Vocabulary(NamedTuple):
    slots: Tokens
    """An entry's id plus 1, or 0 in an empty slot. The slot count is a power of two."""
    ranges: Integers
    """For each id, the start and stop of its entry in `symbols`."""
    symbols: Tokens


@kernel(inline=True)
def create_vocabulary(slots: Tokens, ranges: Integers, symbols: Tokens, max_entries: int) -> Vocabulary:
    """Clear as much of `slots` as `max_entries` entries need. `max_entries` is at least 1."""
    size = 1 << to_signed(65 - count_leading_zeros(max_entries))
    clear(slots, 0, size)
    return Vocabulary(slice_array(slots, 0, size), ranges, symbols)


@kernel(inline=True)
def hash_symbol(hash_value: int, symbol: int) -> int:
    return (hash_value ^ to_signed(symbol)) * _FNV_PRIME & 0xFFFFFFFF


@kernel(inline=True)
def hash_word(symbols: Tokens, index: int, stop: int, hash_value: int) -> tuple[int, int]:
    """Extend `hash_value` by the word that starts at `index`. Return the hash and the word's end."""
    while index < stop and read(symbols, index) != SEPARATOR:
        hash_value, index = hash_symbol(hash_value, read(symbols, index)), index + 1
    return hash_value, index


@kernel(inline=True)
def find_word_end(symbols: Tokens, index: int, stop: int) -> int:
    while index < stop and read(symbols, index) != SEPARATOR:
        index += 1
    return index


@kernel(inline=True)
def find_slot(vocabulary: Vocabulary, symbols: Tokens, start: int, stop: int, hash_value: int) -> int:
    """Return the slot that holds `symbols[start:stop]`, or the empty slot where it would be inserted."""
    mask = vocabulary.slots.size - 1
    slot = (hash_value ^ hash_value >> 15) & mask
    while read(vocabulary.slots, slot):
        entry_id = to_signed(read(vocabulary.slots, slot)) - 1
        entry_start, entry_stop = read(vocabulary.ranges, 2 * entry_id), read(vocabulary.ranges, 2 * entry_id + 1)
        addresses = (
            to_signed(vocabulary.symbols.ctypes.data) + 4 * entry_start,
            to_signed(symbols.ctypes.data) + 4 * start,
        )
        if entry_stop - entry_start == stop - start and are_bytes_equal(addresses[0], addresses[1], 4 * (stop - start)):
            break
        slot = (slot + 1) & mask
    return slot


@kernel(inline=True)
def add_entry(vocabulary: Vocabulary, size: int, start: int, stop: int, hash_value: int) -> int:
    """Return the id of `vocabulary.symbols[start:stop]`. A new entry gets the id `size`, the entry count so far."""
    slot = find_slot(vocabulary, vocabulary.symbols, start, stop, hash_value)
    if not read(vocabulary.slots, slot):
        write(vocabulary.slots, slot, size + 1)
        write(vocabulary.ranges, 2 * size, start)
        write(vocabulary.ranges, 2 * size + 1, stop)
    return to_signed(read(vocabulary.slots, slot)) - 1
