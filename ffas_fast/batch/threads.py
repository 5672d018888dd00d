"""The thread pool: a batch is split into chunks, which threads take from a shared queue."""

import contextlib
import functools
import math
import os
from collections.abc import Callable, Sequence
from contextvars import copy_context
from numbers import Integral
from queue import SimpleQueue
from threading import Event, Lock, Thread

import numpy as np
from numpy.typing import NDArray

from ffas_fast.errors import InputError
from ffas_fast.kernels import interrupts

_MAX_THREADS = 256
_CHUNKS_PER_THREAD = 4


class _Pool:
    """Daemon worker threads. The dispatch overhead of concurrent.futures exceeds a small batch's run time."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._idle: list[None] = []

    def submit(self, task: Callable[[], None]) -> None:
        try:
            self._idle.pop()
        except IndexError:
            Thread(target=self._serve, name="ffas_fast", daemon=True).start()
        self._tasks.put(task)

    def _serve(self) -> None:
        while True:
            self._tasks.get()()
            self._idle.append(None)


_get_pool = functools.cache(_Pool)
if hasattr(os, "register_at_fork"):
    # A forked child inherits the pool but none of its threads.
    os.register_at_fork(after_in_child=_get_pool.cache_clear)


def resolve_thread_count(threads: int | None) -> int:
    """How many threads to use. None means the cores this process may use, within the environment's limits."""
    if threads is not None:
        if isinstance(threads, bool) or not isinstance(threads, Integral) or threads < 1:
            raise InputError(f"threads must be a positive integer or None, not {threads!r}")
        return min(int(threads), _MAX_THREADS)
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for variable in ("OMP_NUM_THREADS", "FFAS_NUM_THREADS"):
        # OpenMP allows a list, whose first entry is the outermost level.
        limit = os.environ.get(variable, "").partition(",")[0].strip()
        if limit.isdecimal() and int(limit) > 0:
            count = min(count, int(limit))
    return min(count, _MAX_THREADS)


def _choose_chunk_count(total: float, threads: int, min_cost: float, max_cost: float) -> int:
    """Return enough chunks to balance the load, each costing from `min_cost` to `max_cost`.

    `min_cost` amortises waking a thread; `max_cost` bounds buffer sizes and Ctrl-C latency.
    """
    count = min(int(total // min_cost), threads * _CHUNKS_PER_THREAD) if threads > 1 else 1
    count = max(count, math.ceil(total / max_cost), 1)
    return count if count < threads else count + -count % threads


def split_evenly(items: int, cost: float, threads: int, *, min_cost: float, max_cost: float) -> list[slice]:
    """Split items that each have about the same cost into consecutive chunks."""
    step = math.ceil(items / _choose_chunk_count(items * cost, threads, min_cost, max_cost))
    return [slice(start, min(start + step, items)) for start in range(0, items, step)]


def split_by_cost(costs: NDArray[np.int64], threads: int, *, min_cost: float, max_cost: float) -> list[slice]:
    """Split items into consecutive chunks of about equal cost, most expensive first so that threads finish together.

    Without its last item, no chunk costs more than `max_cost`. Callers size their buffers by that.
    """
    # An item of the maximum cost fills a chunk. Without the clamp, the other chunks could exceed that cost.
    ends = np.minimum(costs, math.ceil(max_cost)).cumsum()
    size = ends[-1] / _choose_chunk_count(ends[-1], threads, min_cost, max_cost)
    if len(costs) == 1 or ends[-1] <= size:
        return [slice(0, len(costs))]
    # A chunk ends with the item that reaches the next multiple of `size`.
    last_indices = np.searchsorted(ends, np.arange(size, ends[-1], size).astype(np.int64))
    boundaries = sorted({0, *(last_indices + 1).tolist(), len(costs)})
    order = np.argsort(-np.add.reduceat(costs, boundaries[:-1]), kind="stable")
    return [slice(boundaries[chunk], boundaries[chunk + 1]) for chunk in order.tolist()]


def run_chunks[Chunk, Result](work: Callable[[Chunk], Result], chunks: Sequence[Chunk], threads: int) -> list[Result]:
    """`[work(chunk) for chunk in chunks]` on up to `threads` threads, the caller's among them.

    If several chunks raise, the first one's error is raised, whatever the number of threads.
    """
    if threads == 1 or len(chunks) <= 1:
        return [work(chunk) for chunk in chunks]
    pending = list(enumerate(chunks))[::-1]
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}
    cancelled = Event()
    cancel_events = (*interrupts.cancel_events.get(), cancelled)

    def drain_queue() -> None:
        interrupts.cancel_events.set(cancel_events)
        while not errors:
            try:
                index, chunk = pending.pop()
            except IndexError:
                return
            try:
                interrupts.check_cancelled()
                results[index] = work(chunk)
            except Exception as error:
                errors[index] = error

    def run_worker(worker_lock: Lock) -> None:
        if worker_lock.acquire(blocking=False):
            try:
                drain_queue()
            except BaseException as error:
                errors[-1] = error
            worker_lock.release()

    worker_locks = [Lock() for _ in range(min(threads, len(chunks)) - 1)]
    try:
        # No thread can start while the interpreter exits; the caller then does all the work.
        with contextlib.suppress(RuntimeError):
            for worker_lock in worker_locks:
                _get_pool().submit(functools.partial(run_worker, worker_lock))
        copy_context().run(drain_queue)
        for worker_lock in worker_locks:
            worker_lock.acquire()  # waits for a running worker, and prevents a queued one from starting
    except BaseException:
        cancelled.set()
        raise
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(chunks))]
