"""The interface through which the runner resumes and distributes a job."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

type Row = dict[str, Any]
type Identity = dict[str, Any]
"""By name, as plain values, everything but the inputs that determines a row."""
UNIDENTIFIED = "unidentified"
"""A key of `Identity`. If it is true, a function has no `signature`, and no row is saved or reused."""
type Finished = tuple[slice, Any]
"""A group, and what the job's `finish` gave for it."""


class Inputs(NamedTuple):
    """What one row is computed from: files by absolute path, and plain values."""

    files: tuple[str, ...]
    values: tuple[object, ...]


class Job[Item](Protocol):
    """It pickles. An item gives one row or several, and no score depends on the item's group."""

    title: str
    reads_files: bool

    def compute_identity(self) -> Identity:
        """Called in the process that does the work."""

    def list_inputs(self, item: Item) -> list[Inputs]:
        """For each of the item's rows."""

    def select_rows(self, item: Item, indices: list[int]) -> Item:
        """An item that gives only these rows."""

    def split_groups(self, items: Sequence[Item], threads: int, identity: Identity) -> list[slice]:
        """Every item once, in the order to start them. `identity` is empty without a journal or a cluster."""

    def prepare(self, items: Sequence[Item], threads: int) -> Any:
        """The first stage of a group's work, which many threads may do at once."""

    def finish(self, prepared: Any) -> Iterable[list[Row]]:
        """The second stage, which uses the model and runs on one thread at a time. It yields each item's rows."""

    def is_failure(self, row: Row) -> bool: ...
