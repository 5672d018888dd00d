"""The base class of the metrics, and the argument checks that they share."""

import hashlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric

from ffas_fast.errors import InputError


class SummedMetric(Metric):
    """A metric whose states add up over batches and processes.

    A `MetricCollection` updates only one of the metrics whose states have the same names and are equal after the
    first batch. So each metric has a constant state whose name is a hash of its `update` method and of the `settings`
    that affect it. Only metrics that accumulate the same sums can then be merged.
    """

    is_differentiable = False
    full_state_update = False

    def __init__(self, settings: tuple[object, ...] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        identity = repr((type(self).update.__qualname__, settings))
        self._add_sum(f"settings_{hashlib.sha256(identity.encode()).hexdigest()[:16]}")

    def _add_sum(self, name: str, zero: Tensor | None = None) -> None:
        """By default a count, in int64, since float32 stops counting exactly at 2**24."""
        self.add_state(name, torch.tensor(0) if zero is None else zero, dist_reduce_fx="sum")

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        # torchmetrics resets the states while it scores a batch, so an error would lose the earlier batches.
        saved_state = vars(self).copy()
        try:
            return super().forward(*args, **kwargs)
        except Exception:
            vars(self).update(saved_state)
            raise

    def plot(self, val: Tensor | Sequence[Tensor] | None = None, ax: Any = None) -> Any:
        """Plot one value or several, by default the metric's own."""
        return self._plot(val, ax)


class CallError(InputError, RuntimeError):
    """A `ValueError` like the rest, and a `RuntimeError` as torch and torchmetrics raise for shapes and gradients."""


def check_same_shape(preds: Tensor, target: Tensor) -> None:
    if preds.shape != target.shape:
        raise CallError(f"preds has shape {tuple(preds.shape)}, but target has shape {tuple(target.shape)}")


def check_no_gradients(metric: str, *arguments: object) -> None:
    """For the metrics that torchmetrics can differentiate, which would drop out of a loss silently."""
    if torch.is_grad_enabled() and any(
        isinstance(argument, Tensor) and argument.requires_grad for argument in arguments
    ):
        raise CallError(
            f"this {metric} has no gradient, but its input requires one. For a loss, use torchmetrics' own; "
            "for a score, detach() the input or call it under torch.no_grad()"
        )
