"""Small calls that between them reach every kernel."""

from collections.abc import Callable

import numpy as np

from ffas_fast.asr.attention import compute_attention
from ffas_fast.audio.dnsmos_networks import warm_up_convolutions
from ffas_fast.audio.metric_group import Batch
from ffas_fast.batch.audio import validate_audio_pairs
from ffas_fast.batch.text import make_text_columns
from ffas_fast.jobs.evaluation.measuring import measure_metrics
from ffas_fast.jobs.evaluation.metrics import METRICS
from ffas_fast.stats import Bootstrap
from ffas_fast.text.aligned_corpus import AlignedCorpus
from ffas_fast.text.alternatives import WordGraph, resolve_alternatives
from ffas_fast.text.corpus import TextOptions
from ffas_fast.text.counts import char_errors
from ffas_fast.text.distance import edit_distance
from ffas_fast.text.keywords import keyword_errors
from ffas_fast.text.nbest import mbr_select
from ffas_fast.text.rates import cer

_LONG_PAIR = "ab" * 600, "bc" * 600


def _warm_up_distances() -> None:
    cer(*_LONG_PAIR)
    cer("e\N{COMBINING ACUTE ACCENT}", "e")
    edit_distance([[1, 2]], [[2]])
    edit_distance(np.arange(3), np.arange(2))
    edit_distance("near", "far")
    edit_distance("near", "far", costs=(4, 3, 3))


def _warm_up_alignments() -> None:
    char_errors(*_LONG_PAIR)
    graph = WordGraph("a", lambda piece: [0], parse=False)
    resolve_alternatives(graph, graph, "sclite")


def _warm_up_error_analysis() -> None:
    corpus = AlignedCorpus(*make_text_columns("a", "b"), TextOptions("word", "spoken", None), "jiwer", False, None)
    corpus.find_top_confusions(1)
    corpus.find_runs("I", 2)
    keyword_errors("a", "b", ["a"])
    mbr_select([["a", "b"]])


def _warm_up_statistics() -> None:
    bootstrap = Bootstrap(replications=1000)
    for values in np.arange(100.0), np.arange(10_000.0) % 3:
        bootstrap.compare_means({"one": values, "other": 2 * values})


def _warm_up_metrics() -> None:
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 16_000))
    pairs = validate_audio_pairs(noise, list(noise))  # arrays and lists are viewed by different kernels
    batch = Batch(pairs, 16_000, threads=1, sources=2, mixture=pairs.estimate)
    measure_metrics(batch, [metric for metric in METRICS.values() if metric.metric_group and not metric.extra])


def _warm_up_attention() -> None:
    compute_attention(np.zeros((1, 1, 3, 1, 1), np.float32), 1)


STEPS: dict[str, Callable[[], None]] = {
    "error rates and edit distances": _warm_up_distances,
    "alignments": _warm_up_alignments,
    "error analysis": _warm_up_error_analysis,
    "statistics": _warm_up_statistics,
    "signal metrics": _warm_up_metrics,
    "Whisper": _warm_up_attention,
    "DNSMOS": warm_up_convolutions,
}
