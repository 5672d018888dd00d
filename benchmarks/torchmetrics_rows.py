"""The metric classes beside torchmetrics' own, over an epoch in batches of 32."""

from functools import partial

import torch
import torchmetrics.audio
import torchmetrics.text

import ffas_fast.compat.torchmetrics as ours
from benchmarks import inputs
from benchmarks.row import Row

BATCH = 32


def make_epoch(make_metric, method):
    def prepare(target, preds):
        metric = make_metric()
        batches = [
            (preds[start : start + BATCH], target[start : start + BATCH]) for start in range(0, len(target), BATCH)
        ]

        def run():
            metric.reset()
            for batch in batches:
                getattr(metric, method)(*batch)
            return metric.compute().item()

        return run

    return prepare


def make_row(work, package, name, make, *arguments, method="update", **options):
    our_call, peer_call = (make_epoch(partial(getattr(module, name), *arguments), method) for module in (ours, package))
    return Row(f"`compat.torchmetrics`: {work}", make, our_call, {"torchmetrics": peer_call}, **options)


def make_tensors(count):
    return tuple(map(torch.from_numpy, inputs.make_excerpts(count, 4)))


make_wer_row = partial(
    make_row, package=torchmetrics.text, name="WordErrorRate", make=partial(inputs.make_short_pairs, 64 * BATCH)
)
ROWS = [
    make_wer_row("WER, 64 updates of 32", target=20),
    make_wer_row("WER, 64 calls of 32 that also give the batch's rate", method="forward"),
    make_row(
        "STOI, 2 updates of 32 clips of 4 s",
        torchmetrics.audio,
        "ShortTimeObjectiveIntelligibility",
        partial(make_tensors, 2 * BATCH),
        16_000,
        target=20,
        tolerance=1e-5,
    ),
]
