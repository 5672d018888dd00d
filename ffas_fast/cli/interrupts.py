"""What the commands that can run for hours share: `--cluster`, and a Ctrl-C that does not wait."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

_GRACE_SECONDS = 0.4

cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Run on this Dask scheduler's workers, as in tcp://HOST:8786."
)


@contextmanager
def manage_long_run(cluster: str | None) -> Iterator[Any]:
    """Gives a Dask client, or None."""
    with _exit_promptly_on_sigint():
        if cluster is None:
            yield None
            return
        from ffas_fast.jobs.running.cluster import connect_scheduler

        with connect_scheduler(cluster) as client:
            yield client


@contextmanager
def _exit_promptly_on_sigint() -> Iterator[None]:
    """Python would wait at exit for a decoder or PESQ, and then unload torch. The journal needs neither."""
    previous_handler = signal.getsignal(signal.SIGINT)
    if previous_handler is not signal.default_int_handler or threading.current_thread() is not threading.main_thread():
        yield
        return
    deadline = threading.Timer(_GRACE_SECONDS, _exit_now)

    def handle_sigint(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        deadline.start()
        raise KeyboardInterrupt

    # A helper process cleans up after PESQ's workers in any case, and need not say so.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    atexit.register(_exit_now)  # now, so that it follows the exit hooks of whatever the job imports
    signal.signal(signal.SIGINT, handle_sigint)
    try:
        yield
    finally:
        if deadline.ident is None:
            atexit.unregister(_exit_now)
            signal.signal(signal.SIGINT, previous_handler)


def _exit_now() -> None:
    try:
        if multiprocessing := sys.modules.get("multiprocessing"):
            for child in multiprocessing.active_children():
                child.terminate()
    finally:
        os._exit(128 + signal.SIGINT)
