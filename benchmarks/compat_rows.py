"""Each drop-in replacement beside its original, with the same call."""

import warnings
from functools import partial

import jiwer
import kaldialign
import mir_eval.separation
import pesq
import pystoi

import ffas_fast.compat.jiwer
import ffas_fast.compat.kaldialign
import ffas_fast.compat.mir_eval.separation
import ffas_fast.compat.pesq
import ffas_fast.compat.pystoi
from benchmarks import inputs
from benchmarks.row import Row, make_call, make_loop


def build_row(work, original, make_inputs, call, wrap=make_call, **options):
    """`call` takes the package (the replacement or the original) and the inputs."""
    name = original.__name__
    ours = wrap(partial(call, getattr(ffas_fast.compat, name)))
    return Row(f"`compat.{name}`: {work}", make_inputs, ours, {name: wrap(partial(call, original))}, **options)


def compute_transformed_wer(package, *pair):
    steps = (
        package.ToLowerCase,
        package.RemovePunctuation,
        package.RemoveMultipleSpaces,
        package.Strip,
        package.ReduceToListOfListOfWords,
    )
    transform = package.Compose([step() for step in steps])
    return package.wer(*pair, reference_transform=transform, hypothesis_transform=transform)


def evaluate_separation(package, *pair):
    with warnings.catch_warnings(action="ignore"):
        return package.separation.bss_eval_sources(*pair)


CORPUS, SMALL_CORPUS = partial(inputs.make_short_pairs, 18_000), partial(inputs.make_short_pairs, 2000)
ROWS = [
    build_row("`wer`, 18,000 pairs", jiwer, CORPUS, lambda package, *pair: package.wer(*pair), target=30),
    build_row("`cer`, 18,000 pairs", jiwer, CORPUS, lambda package, *pair: package.cer(*pair)),
    build_row(
        "`wer`, 2,000 calls on one pair", jiwer, SMALL_CORPUS, lambda package, *pair: package.wer(*pair), make_loop
    ),
    build_row(
        "`process_words`, 2,000 calls on one pair",
        jiwer,
        SMALL_CORPUS,
        lambda package, *pair: package.process_words(*pair).hits,
        make_loop,
    ),
    build_row(
        "`process_words`, alignments read",
        jiwer,
        CORPUS,
        lambda package, *pair: len(package.process_words(*pair).alignments),
    ),
    build_row(
        "`wer` with four transforms, 3,000 pairs",
        jiwer,
        partial(inputs.make_cased_pairs, 3000),
        compute_transformed_wer,
    ),
    build_row(
        "`batch_error_rate`, 18,000 pairs",
        kaldialign,
        partial(inputs.make_word_lists, 18_000),
        lambda package, *pair: package.batch_error_rate(*pair)["sub"],
    ),
    build_row(
        "`edit_distance`, 2,000 calls",
        kaldialign,
        partial(inputs.make_word_lists, 2000),
        lambda package, *pair: package.edit_distance(*pair)["sub"],
        make_loop,
    ),
    build_row(
        "`align`, 2,000 calls",
        kaldialign,
        partial(inputs.make_word_lists, 2000),
        lambda package, *pair: len(package.align(*pair, "*")),
        make_loop,
    ),
    build_row(
        "24 calls",
        pystoi,
        partial(inputs.make_speech_pairs, 24),
        lambda package, *pair: package.stoi(*pair, 16_000),
        make_loop,
        tolerance=1e-5,
    ),
    build_row(
        "4 calls on two sources",
        mir_eval,
        partial(inputs.make_mixtures, 4),
        evaluate_separation,
        make_loop,
        tolerance=1e-4,
    ),
    build_row(
        "12 calls",
        pesq,
        partial(inputs.make_excerpts, 12, 4),
        lambda package, *pair: package.pesq(16_000, *pair),
        make_loop,
        target=0.95,
    ),
]
