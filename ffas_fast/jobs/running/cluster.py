"""A job's groups as Dask tasks. Dask itself runs a lost worker's tasks again elsewhere."""

import gc
import logging
import pickle
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any, cast

from ffas_fast.errors import FfasError, InputError, InputTypeError, import_extra
from ffas_fast.jobs.running.fingerprints import get_source_version
from ffas_fast.jobs.running.protocol import Finished, Identity, Job

_TASKS_PER_THREAD = 4
_MIN_THREADS = 4  # a batch queue's workers may not have started yet
_POLL_SECONDS = 2
_CONNECT_TIMEOUT = 10
_model_lock = threading.Lock()
_loaded_jobs: dict[str, tuple[Job[Any], Identity]] = {}


@contextmanager
def connect_scheduler(address: str) -> Iterator[Any]:
    """A client of the scheduler at this address."""
    distributed = import_extra("distributed", extra="cluster", purpose="A cluster")
    if not address.strip():  # Dask would start a cluster of its own
        raise InputError("--cluster is empty; give the scheduler's address, such as tcp://HOST:8786")
    # It logs a traceback when its scheduler disconnects, and the job says so in one line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client


def call_where_work_runs[Result](function: Callable[[], Result], client: Any) -> Result:
    """Call on a worker, or locally if there is no client. Only the workers need the model and its device."""
    if client is None:
        return function()
    return cast("Result", _validate_client(client).submit(function, pure=False).result())


def _validate_client(client: Any) -> Any:
    distributed = import_extra("distributed", extra="cluster", purpose="A cluster")
    if not isinstance(client, distributed.Client) or client.asynchronous:
        raise InputTypeError(f"client must be a synchronous dask.distributed.Client, not {client!r}")
    return client


class Cluster:
    def __init__(self, job: Job[Any], client: Any) -> None:
        self._dask = import_extra("distributed", extra="cluster", purpose="A cluster")
        self._job, self._client = job, _validate_client(client)
        self._identity: Identity = {}
        try:
            # As bytes, so that a worker unpickles it, and loads its model, once for each run.
            self._payload = uuid.uuid4().hex, self._dask.protocol.pickle.dumps(job)
        except Exception as error:  # pickling runs the objects' own code
            raise InputTypeError(
                f"a metric, transcriber or normaliser cannot be pickled for workers: {error}"
            ) from error

    def compute_identity(self) -> Identity:
        """That of the first worker to answer. Every other one must then match it."""
        with self._translate_errors():
            self._identity.update(self._client.submit(_identify_worker, self._payload, pure=False).result())
        _check_identity({"ffas_fast": get_source_version()}, self._identity)
        return self._identity

    def execute(self, items: Sequence[Any]) -> Generator[Finished, None, None]:
        """In the order of completion. Only a few groups for each thread are submitted at a time."""
        running: dict[Any, slice] = {}
        try:
            with self._translate_errors():
                threads, counted_at = self._count_threads(), time.monotonic()
                pending = deque(self._job.split_groups(items, threads, self._identity))
                completed = self._dask.as_completed(loop=self._client.loop, with_results=True)
                while pending or running:
                    while pending and len(running) < _TASKS_PER_THREAD * threads:
                        group = pending.popleft()
                        task = self._payload, self._identity, _Opaque(items[group])
                        future = self._client.submit(_run_group, *task, pure=False)
                        running[future] = group
                        completed.add(future)
                    future, rows = next(completed)
                    if isinstance(rows, BaseException):  # a cancelled task
                        raise rows
                    yield running.pop(future), rows
                    if time.monotonic() - counted_at > _POLL_SECONDS:
                        threads, counted_at = self._count_threads(), time.monotonic()
        finally:
            for future in running:
                with suppress(Exception):
                    future.release()

    def _count_threads(self) -> int:
        return max(int(sum(self._client.nthreads().values())), _MIN_THREADS)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except self._dask.KilledWorker:
            raise FfasError(
                "several workers in turn died on the same files; give them more memory and see their logs"
            ) from None
        except (CancelledError, OSError, self._dask.client.ClosedClientError) as error:
            cause = str(error).partition("\n")[0]
            raise FfasError(f"the cluster stopped before the job was done: {cause}") from None


class _Opaque:
    """Keeps Dask from searching a group's items for tasks and futures."""

    def __init__(self, items: Sequence[Any]) -> None:
        self.items = items


def _load_job(payload: tuple[str, bytes]) -> tuple[Job[Any], Identity]:
    """The previous run's job is freed first, so that a worker never holds two models."""
    run, pickled = payload
    if run not in _loaded_jobs:
        _loaded_jobs.clear()
        gc.collect()
        job = pickle.loads(pickled)
        _loaded_jobs[run] = job, job.compute_identity()
    return _loaded_jobs[run]


def _identify_worker(payload: tuple[str, bytes]) -> Identity:
    with _model_lock:
        return _load_job(payload)[1]


def _run_group(payload: tuple[str, bytes], expected: Identity, group: _Opaque) -> Any:
    with _model_lock:
        job, identity = _load_job(payload)
    _check_identity(expected, identity)
    prepared = job.prepare(group.items, 1)
    with _model_lock:
        return job.finish(prepared)


def _check_identity(expected: Identity, actual: Identity) -> None:
    for name, value in expected.items():
        if actual.get(name) != value:
            raise FfasError(
                f"a worker's {name} is {actual.get(name)}, but this run's is {value}; "
                "give every machine the same software, model and kind of device"
            )
