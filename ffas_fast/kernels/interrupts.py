"""Cooperative cancellation of long-running kernels, as after Ctrl-C."""

from contextvars import ContextVar
from threading import Event

cancel_events: ContextVar[tuple[Event, ...]] = ContextVar("watched", default=())
"""The cancellation event of each job that this thread is running, outermost first."""


class CancelledError(Exception):
    pass


def check_cancelled() -> None:
    """Raise if an enclosing job is cancelled. On the main thread, running any Python also delivers its signals."""
    if any(event.is_set() for event in cancel_events.get()):
        raise CancelledError
