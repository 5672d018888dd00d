"""Persistent worker processes for the `pesq` package, which holds the GIL, has global state and can crash.

Each worker is assigned to one thread for one call, so a crash affects no other item, and any number of threads can
call at once. A worker is this file run as a script, with pickles on its standard input and output. It never
imports the user's `__main__`, and `multiprocessing` does not manage it, so daemonic and forked processes can start
their own.
"""

import atexit
import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

_IDLE_TIMEOUT_SECONDS = 300.0
# No BLAS threads, and no traceback on the user's terminal when a worker crashes.
_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONFAULTHANDLER": ""}
# glibc would return the package's buffers to the system after every item, and fault them in again.
_ENVIRONMENT |= {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}

_workers: set[Any] = set()
_idle_workers: list[Any] = []


class WorkerCrashedError(Exception):
    pass


def run_in_worker[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)` in another process. Raises `WorkerCrashedError` if that crashes twice."""
    request = pickle.dumps((function, arguments), pickle.HIGHEST_PROTOCOL)
    try:
        result, error = _send_request(_acquire_worker(), request)
    except WorkerCrashedError:  # it may only have been killed, or have timed out, while idle
        result, error = _send_request(_start_worker(), request)
    if error:
        raise error
    return result  # type: ignore[no-any-return]


def _acquire_worker() -> Any:
    try:
        return _idle_workers.pop()
    except IndexError:
        return _start_worker()


def _start_worker() -> Any:
    worker = subprocess.Popen(
        [sys.executable, "-P", __file__, str(_IDLE_TIMEOUT_SECONDS)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        start_new_session=True,  # Ctrl-C is the parent's to handle
    )
    _workers.add(worker)
    return worker


def _send_request(worker: Any, request: bytes) -> Any:
    try:
        worker.stdin.write(request)
        worker.stdin.flush()
        reply = pickle.load(worker.stdout)
    except BaseException as error:
        _stop_worker(worker)  # even after Ctrl-C, or its next reply would answer this request
        if isinstance(error, EOFError | OSError | pickle.UnpicklingError):
            raise WorkerCrashedError from None
        raise
    _idle_workers.append(worker)
    return reply


def _stop_worker(worker: Any) -> None:
    worker.kill()
    worker.wait()
    _unregister_worker(worker)


def _unregister_worker(worker: Any) -> None:
    _workers.discard(worker)
    for pipe in worker.stdin, worker.stdout:
        pipe.raw.close()  # not the buffer, which would be flushed, and whose lock another thread may have held


@atexit.register
def _stop_idle_workers() -> None:
    while _idle_workers:
        _stop_worker(_idle_workers.pop())


def _detach_workers() -> None:
    """In a forked child: the workers are the parent's, so neither use them nor keep them alive."""
    for worker in list(_workers):
        worker.returncode = 0
        _unregister_worker(worker)
    _idle_workers.clear()


def _serve_requests(idle_timeout: float) -> None:
    """Serve requests until `idle_timeout` expires or stdin closes, as it does even if the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # the package's output must not corrupt the replies
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            timer = threading.Timer(idle_timeout, os._exit, [0])
            timer.daemon = True
            timer.start()
            function, arguments = pickle.load(sys.stdin.buffer)
            timer.cancel()
            reply: tuple[Any, Exception | None]
            try:
                reply = function(*arguments), None
            except Exception as error:
                reply = None, error
            pickle.dump(reply, replies)
            replies.flush()
    os._exit(0)


if __name__ == "__main__":
    _serve_requests(float(sys.argv[1]))
elif hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_detach_workers)
