"""One row of the benchmark table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial


@dataclass(frozen=True)
class Row:
    """A contender takes the inputs, does its untimed preparation, and returns the call to time.

    Every peer's result must agree with ours, and so must the reference implementation's on the first `reference_items`
    items.
    """

    work: str
    inputs: Callable
    ours: Callable
    peers: dict[str, Callable]
    reference: Callable | None = None
    reference_items: int = 2
    target: float = 2
    tolerance: float = 1e-12
    peers_agree: bool = True
    """False where the peer is only a timing baseline and computes something else."""


def make_call(function, *arguments, **options):
    """The contender that needs no preparation."""
    return lambda *inputs: partial(function, *inputs, *arguments, **options)


def make_loop(function, *arguments, **options):
    """The contender that calls `function` on one pair at a time."""
    return lambda *inputs: lambda: [function(*pair, *arguments, **options) for pair in zip(*inputs, strict=True)]
