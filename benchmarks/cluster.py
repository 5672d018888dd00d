"""Print what a Dask cluster costs, against the same cores used locally.

    python benchmarks/cluster.py [--seconds 60] [--cores N] [--metrics voicebank]

The job is the bundled sample's files, repeated until a local run takes about `--seconds`. Both sides are
warm and keep a journal. The cluster has one single-threaded worker process a core, and its scheduler shares
those cores.
"""

import tempfile
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter

import click
import numpy as np
from distributed import Client, LocalCluster

from ffas_fast import evaluate
from ffas_fast.batch.threads import resolve_thread_count
from ffas_fast.jobs.demo import SAMPLE
from ffas_fast.jobs.evaluation.metrics import resolve_metrics


def time_evaluation(pairs, metrics, **executor_options):
    file_lists = [list(islice(cycle(sorted((SAMPLE / name).iterdir())), pairs)) for name in ("near", "low_snr")]
    with tempfile.TemporaryDirectory() as directory:
        start = perf_counter()
        report = evaluate(*file_lists, metrics=metrics, journal=Path(directory, "journal"), **executor_options)
        return perf_counter() - start, [report[metric.name] for metric in resolve_metrics(metrics)]


@click.command(help=__doc__)
@click.option("--seconds", default=60.0)
@click.option("--cores", default=resolve_thread_count(None))
@click.option("--metrics", default="si_sdr,stoi,estoi")
def main(seconds, cores, metrics):
    pairs = warm_up = 16 * cores
    time_evaluation(warm_up, metrics, threads=cores)
    while (trial := time_evaluation(pairs, metrics, threads=cores)[0]) < seconds / 20:
        pairs *= 2
    pairs = max(round(pairs * seconds / trial), 1)
    local, expected = time_evaluation(pairs, metrics, threads=cores)
    start = perf_counter()
    scheduler_options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": scheduler_options}
    with LocalCluster(n_workers=cores, threads_per_worker=1, **options) as workers, Client(workers) as client:
        time_evaluation(warm_up, metrics, client=client)
        start_up = perf_counter() - start
        remote, scores = time_evaluation(pairs, metrics, client=client)
    np.testing.assert_array_equal(scores, expected)
    print(f"{pairs:,} pairs, {metrics}, {cores} cores; the scores are identical")
    print(f"Local {local:.1f} s, cluster {remote:.1f} s: overhead {remote / local - 1:+.1%}")
    print(f"Starting and warming the cluster, not counted above: {start_up:.1f} s")


if __name__ == "__main__":
    main()
