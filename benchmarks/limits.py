"""Each kernel group's run time against this machine's hardware limit.

A limit is the time that the bytes take at the measured bandwidth, or the operations at the measured peak.
Operations are those of the textbook method. Our time is that of the whole public call.
"""

import sys
from functools import partial
from statistics import median
from timeit import repeat as repeat_timing

import numpy as np

import ffas_fast
from benchmarks import inputs
from ffas_fast.batch.threads import resolve_thread_count, run_chunks
from ffas_fast.kernels.machine.lanes import broadcast, reduce_add
from ffas_fast.kernels.machine.memory import load
from ffas_fast.kernels.runtime import kernel

THREADS = resolve_thread_count(None)
ROUNDS = 4_000_000
MYERS_STEP = 17  # operations on a word of 64 cells
TABLE_CELL = 7  # three sums, two minima, a comparison and a choice


@kernel
def read_all(first, second):
    bits = broadcast(np.uint64(0), 16)
    for offset in range(0, first.size - 15, 16):
        bits |= load(first, offset, 16) | load(second, offset, 16)
    return reduce_add(bits)


@kernel
def multiply_and_add(values):
    """`ROUNDS` times 192 operations, in enough chains to hide their latency."""
    one, two, three = load(values, 0, 32), load(values, 32, 32), load(values, 64, 32)
    for _ in range(ROUNDS):
        one, two, three = one * values[0] + values[1], two * values[0] + values[1], three * values[0] + values[1]
    return reduce_add(one + two + three)


@kernel
def add_and_flip(words):
    """`ROUNDS` times 64 operations on words."""
    one, other = load(words, 0, 16), load(words, 16, 16)
    for _ in range(ROUNDS):
        one += other
        other = other ^ one
        one += other
        other = other ^ one
    return reduce_add(other)


def measure_seconds(call, rounds=9):
    call()
    return median(repeat_timing(call, number=1, repeat=rounds))


def measure_on_all_cores(function, arguments):
    return measure_seconds(
        partial(run_chunks, lambda thread_arguments: function(*thread_arguments), arguments, THREADS)
    )


def measure_peak_rates():
    """Bytes, or operations of each kind, in a second."""
    memory = np.ones((THREADS, 2, 2**25 // THREADS), np.uint64)
    floats, words = [[np.full(96, 0.5, np.float32)]] * THREADS, [[np.arange(32, dtype=np.uint64)]] * THREADS
    single = THREADS * ROUNDS * 192 / measure_on_all_cores(multiply_and_add, floats)
    return {
        "bytes": memory.nbytes / measure_on_all_cores(read_all, list(memory)),
        "float32 operations": single,
        "float64 operations": single / 2,
        "64-bit operations": THREADS * ROUNDS * 64 / measure_on_all_cores(add_and_flip, words),
    }


def count_fft_operations(size):
    return 2.5 * size * np.log2(size)


def make_unrelated_pairs(pairs, length):
    return np.random.default_rng(0).integers(30, size=(2, pairs, length))


def iter_workloads():
    """For each, its name, the call, what bounds it and how many of those it needs."""
    audio = inputs.make_excerpts(1024, 4)
    yield "Ratios, 1,024 pairs of 4 s", partial(ffas_fast.signal_ratios, *audio), "bytes", 2 * audio[0].nbytes
    audio, length = [column[:128] for column in audio], 128 * 4
    frames = length * 10_000 / 128
    count = 2 * (length * 10_000 * 2 * 581 / 5 + frames * count_fft_operations(512)) + frames * 15 * 30 * 14
    yield "STOI, 128 pairs of 4 s", partial(ffas_fast.stoi, *audio, 16_000), "float32 operations", count
    count = length * 16_000 / 512 * 2 * (count_fft_operations(1024) + 8 * 512) + 128 * 8 * 512**2
    yield "`sdr`, the same", partial(ffas_fast.sdr, *audio), "float64 operations", count
    count = length * 16_000 / 120 * 2 * (count_fft_operations(1024) + 4 * 512)
    yield "WSS, the same", partial(ffas_fast.wss, *audio, 16_000), "float64 operations", count
    text = inputs.make_short_pairs(1_000_000)
    size = sum(sys.getsizeof(string) + 8 for column in text for string in column)
    yield "Tokenising: WER, a million short pairs", partial(ffas_fast.wer, *text), "bytes", size
    for name, pairs, length in ("short", 2000, 512), ("long", 2 * THREADS, 30_000):
        call, count = (
            partial(ffas_fast.edit_distance, *make_unrelated_pairs(pairs, length)),
            pairs * length**2 / 64 * MYERS_STEP,
        )
        yield f"Unit costs, {name} unrelated pairs of {length:,} tokens", call, "64-bit operations", count
    call = partial(ffas_fast.edit_distance, *make_unrelated_pairs(2000, 128), costs=(4, 3, 3))
    yield "Any costs, unrelated pairs of 128 tokens", call, "64-bit operations", 2000 * 128**2 * TABLE_CELL
    model, (clips, _) = ffas_fast.Wav2Vec2(device="cpu"), inputs.make_excerpts(7, 4)
    yield "Wav2Vec2, 7 clips of 4 s", partial(model, clips, 16_000), "float32 operations", 28 * 14e9


def build_table():
    rates = measure_peak_rates()
    lines = ["| Kernels | Bound by | Limit | Ours | Share |", "|---|---|--:|--:|--:|"]
    for name, call, resource, count in iter_workloads():
        limit, ours = count / rates[resource], measure_seconds(call, 5)
        lines.append(f"| {name} | {resource} | {1000 * limit:,.1f} ms | {1000 * ours:,.1f} ms | {limit / ours:.0%} |")
    stated = ", ".join(f"{rate / 1e9:.0f} billion {resource}" for resource, rate in rates.items())
    return "\n".join([f"In a second, on all cores: {stated}.", "", *lines])


if __name__ == "__main__":
    print(build_table())
