"""Running a job's items in groups, locally or on a cluster, and computing only what its journal lacks."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import cache
from threading import Event
from typing import Any, NamedTuple

from ffas_fast.io.files import FilePath
from ffas_fast.jobs.running.cluster import Cluster
from ffas_fast.jobs.running.fingerprints import Stamp, digest_file, digest_values, read_stamp
from ffas_fast.jobs.running.journal import Entry, Journal
from ffas_fast.jobs.running.progress import show_progress
from ffas_fast.jobs.running.protocol import UNIDENTIFIED, Finished, Identity, Inputs, Job, Row
from ffas_fast.kernels import interrupts

_LOOKAHEAD_PER_THREAD = 2


class RunResult(NamedTuple):
    rows: list[list[Row]]
    """For each item, its rows."""
    reused: int
    """How many rows came from the journal."""
    identity: Identity


def run_groups[Item](job: Job[Item], items: Sequence[Item], *, threads: int, client: Any, progress: bool) -> list[Any]:
    """Without a journal: what the job's `finish` gave for each group, in the items' order."""
    if client is None:
        return _execute_job(LocalExecutor(job, threads), job, items, progress)
    cluster = Cluster(job, client)
    cluster.compute_identity()
    return _execute_job(cluster, job, items, progress)


def run_job[Item](
    job: Job[Item], items: Sequence[Item], *, threads: int, journal: FilePath, client: Any, progress: bool
) -> RunResult:
    """`client` is a Dask client, or None for this machine."""
    opened_journal = Journal(journal)
    executor = LocalExecutor(job, threads) if client is None else Cluster(job, client)
    identity = executor.compute_identity()
    state = ResumeState(opened_journal, job, items, identity)
    _execute_job(executor, job, state.remaining, progress, state)
    return RunResult(state.rows, state.reused, identity)


class LocalExecutor:
    def __init__(self, job: Job[Any], threads: int) -> None:
        self._job, self._threads = job, threads
        self._identity: Identity = {}

    def compute_identity(self) -> Identity:
        self._identity = self._job.compute_identity()
        return self._identity

    def execute(self, items: Sequence[Any]) -> Generator[Finished, None, None]:
        job, groups = self._job, self._job.split_groups(items, self._threads, self._identity)
        inner_threads = -(-self._threads // len(groups))

        def prepare(group: slice) -> Any:
            return job.prepare(items[group], inner_threads)

        with closing(map_ahead(prepare, groups, self._threads, may_block=job.reads_files)) as prepared:
            for group, intermediate in zip(groups, prepared, strict=True):
                yield group, job.finish(intermediate)


def map_ahead[Group, Result](
    work: Callable[[Group], Result], groups: Sequence[Group], threads: int, *, may_block: bool
) -> Generator[Result, None, None]:
    """`map(work, groups)`, with the next groups in progress while the caller handles a result.

    Work that `may_block` in a library, as a decoder does, never runs on the caller's thread, which must be
    free to notice Ctrl-C. Closing the generator stops the threads at their next checkpoint.
    """
    if not may_block and (threads == 1 or len(groups) == 1):
        yield from map(work, groups)
        return
    cancelled = Event()
    watched = (*interrupts.cancel_events.get(), cancelled)
    pool = ThreadPoolExecutor(threads, "ffas_fast", interrupts.cancel_events.set, (watched,))
    lookahead = _LOOKAHEAD_PER_THREAD * threads if threads > 1 else 0
    futures: deque[Future[Result]] = deque()
    try:
        for group in groups:
            futures.append(pool.submit(work, group))
            if len(futures) > lookahead:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        cancelled.set()
        pool.shutdown(wait=False, cancel_futures=True)


class _PendingRow(NamedTuple):
    """A row that is still to be computed, and the state of its files beforehand."""

    item: int
    row_index: int
    key: str
    stamps: dict[str, Stamp | None]
    content: str | None


class ResumeState:
    """The rows that a run reuses from its journal, and the items that remain."""

    def __init__(self, journal: Journal, job: Job[Any], items: Sequence[Any], identity: Identity) -> None:
        self._journal, self._job, self._identity = journal, job, digest_values(identity)
        self._stamp, self._digest_file = cache(read_stamp), cache(digest_file)  # systems share their reference
        self._is_reusable = not identity.get(UNIDENTIFIED)
        self._slots: list[list[_PendingRow]] = []
        self.rows: list[list[Row]] = []
        self.remaining: list[Any] = []
        self.reused = 0
        for index, item in enumerate(items):
            self.rows.append([])
            slots = [slot for inputs in job.list_inputs(item) if (slot := self._look_up(index, inputs))]
            if slots:
                self._slots.append(slots)
                self.remaining.append(job.select_rows(item, [slot.row_index for slot in slots]))

    def record(self, group: slice, results: Iterable[list[Row]]) -> None:
        """Take the rows of `remaining[group]`. A failure is not saved, so that the next run retries it."""
        entries = {}
        for slots, rows in zip(self._slots[group], results, strict=True):
            for slot, row in zip(slots, rows, strict=True):
                self.rows[slot.item][slot.row_index] = row
                is_unchanged = all(before and read_stamp(path) == before for path, before in slot.stamps.items())
                if self._is_reusable and is_unchanged and not self._job.is_failure(row):
                    entries[slot.key] = Entry(row, slot.content)
        self._journal.save(entries)

    def _look_up(self, item: int, inputs: Inputs) -> _PendingRow | None:
        """Add the item's next row if it was saved, and otherwise add a placeholder."""
        stamps = {path: self._stamp(path) for path in inputs.files}
        key, rows = digest_values(self._identity, inputs, list(stamps.values())), self.rows[item]
        entry = self._journal.entries.get(key)
        if entry and (entry.content is None or entry.content == self._digest_content(inputs)):
            rows.append(dict(entry.row))
            self.reused += 1
            return None
        rows.append({})
        is_settled = all(value is None or value.is_settled for value in stamps.values())
        return _PendingRow(item, len(rows) - 1, key, stamps, None if is_settled else self._digest_content(inputs))

    def _digest_content(self, inputs: Inputs) -> str:
        return digest_values(*map(self._digest_file, inputs.files))


def _execute_job(
    executor: LocalExecutor | Cluster,
    job: Job[Any],
    items: Sequence[Any],
    progress: bool,
    state: ResumeState | None = None,
) -> list[Any]:
    """What `finish` gave for each group, in the items' order. With `state`, that records the results instead."""
    by_start = {}
    if items:
        total = len(state.rows if state else items)
        with show_progress(job.title, total, progress) as advance, closing(executor.execute(items)) as results:
            advance(total - len(items))
            for group, finished in results:
                if state:
                    state.record(group, finished)
                else:
                    by_start[group.start] = finished
                advance(group.stop - group.start)
    return [by_start[start] for start in sorted(by_start)]
