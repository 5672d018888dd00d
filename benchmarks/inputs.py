"""Benchmark inputs: the real data in `FFAS_TEST_DATA`, or seeded synthetic substitutes without it."""

import os
import re
from functools import cache
from itertools import chain, cycle, islice
from pathlib import Path

import numpy as np
import soxr

from tests import corpora

DATA = Path(data_directory).resolve() if (data_directory := os.environ.get("FFAS_TEST_DATA")) else None
SYSTEMS = "baseline", "nnlm", "biased"


def add_word_errors(references, error_rate, separator=" "):
    rng, vocabulary = np.random.default_rng(0), [word for text in references[:500] for word in text.split()]

    def corrupt_word(word, draw):
        if draw >= error_rate:
            return [word]
        other = vocabulary[rng.integers(len(vocabulary))]
        return [[other], [other], [other], [], [word, other]][int(5 * draw / error_rate)]

    return [separator.join(chain(*map(corrupt_word, text.split(), rng.random(len(text))))) for text in references]


def _generate_texts(count, words, letters="etaoinshrdlcumwfgypb", word_length=8):
    rng = np.random.default_rng(count)
    vocabulary = ["".join(rng.choice([*letters], rng.integers(1, word_length + 1))) for _ in range(5000)]
    sizes = rng.integers(words // 3, 2 * words, count)
    return [" ".join(vocabulary[rank % 5000] for rank in rng.zipf(1.2, size).tolist()) for size in sizes]


def _repeat_pairs(pair, count):
    """`count` pairs, each a new string object as if it had been read from a file."""
    return tuple([text.encode().decode() for text in islice(cycle(column), count)] for column in pair)


@cache
def load_system(name):
    if DATA:
        return corpora.read_librispeech(DATA, name)
    references = _generate_texts(2620, 17)
    return references, add_word_errors(references, 0.02 + 0.01 * SYSTEMS.index(name))


def make_short_pairs(count):
    return _repeat_pairs([[*chain(*columns)] for columns in zip(*map(load_system, SYSTEMS), strict=True)], count)


def make_half_wrong_pairs(count):
    references = load_system("baseline")[0]
    return _repeat_pairs((references, add_word_errors(references, 0.5)), count)


def make_cased_pairs(count):
    """Sentences with capitals and punctuation."""
    if DATA:
        sentences = [text for call in load_calls()[0] for text in re.split(r"(?<=[.?]) ", call)]
    else:
        sentences = [f"{text.capitalize()}, {index} OK." for index, text in enumerate(_generate_texts(5000, 15))]
    return _repeat_pairs((sentences, add_word_errors(sentences, 0.12)), count)


def make_curly_quote_pairs(count):
    return tuple([text.replace("'", "’") for text in column] for column in make_cased_pairs(count))


def make_code_switched_pairs(count):
    words = load_system("baseline")[0][0].split()
    return tuple(
        [f"{text[:5]} {words[row % len(words)].title()}，{text[5:]}。" for row, text in enumerate(column)]
        for column in make_mandarin_pairs(count)
    )


def make_arabic_pairs(count):
    """Read speech in Arabic letters, with vowel marks in the references alone."""
    letters = dict(zip(range(ord("a"), ord("z") + 1), "ابتثجحخدذرزسشصضطظعغفقكلمنه", strict=True))
    marked = {point: letter + "\u064e\u064f\u0650\u0652"[point % 4] for point, letter in letters.items()}
    return tuple(
        [text.translate(table) for text in column]
        for column, table in zip(make_short_pairs(count), (marked, letters), strict=True)
    )


def make_ligature_pairs(count):
    return tuple([text.replace("fi", "ﬁ").replace("x", "ｘ") for text in column] for column in make_short_pairs(count))


def make_cyrillic_pairs(count):
    letters = {ord("a") + index: ord("а") + index for index in range(26)}
    return tuple([text.translate(letters) for text in column] for column in make_short_pairs(count))


def make_decomposed_pairs(count):
    return tuple(
        [text.replace("e", "e\N{COMBINING ACUTE ACCENT}") for text in column] for column in make_short_pairs(count)
    )


def make_word_lists(count):
    return tuple([text.split() for text in column] for column in make_short_pairs(count))


def make_mandarin_pairs(count):
    if DATA:
        return _repeat_pairs(corpora.read_aishell(DATA), count)
    references = _generate_texts(7500, 12, map(chr, range(0x4E00, 0x5A00)), 1)
    return _repeat_pairs(
        ([text.replace(" ", "") for text in references], add_word_errors(references, 0.015, "")), count
    )


def make_paragraphs(sentences):
    """Read speech joined into longer items."""
    return tuple(
        [" ".join(column[start : start + sentences]) for start in range(0, 20_000, sentences)]
        for column in make_short_pairs(20_000)
    )


@cache
def load_calls():
    if DATA:
        return corpora.read_earnings(DATA, "google")
    references = _generate_texts(11, 7500)
    return references, add_word_errors(references, 0.25)


def make_token_ids(count):
    """The words of short pairs as padded int64 ids, and their lengths."""
    ids = {}
    columns = [
        [[ids.setdefault(word, len(ids)) for word in text.split()] for text in column]
        for column in make_short_pairs(count)
    ]
    return *map(_pad_rows, columns), *(np.array([*map(len, column)]) for column in columns)


def make_random_ids(count, length=40):
    rng = np.random.default_rng(0)
    reference, other = rng.integers(5000, size=(2, count, length))
    return (
        reference,
        np.where(rng.random(reference.shape) < 0.3, other, reference),
        *rng.integers(10, length + 1, (2, count)),
    )


def _pad_rows(rows):
    width = max(map(len, rows))
    return np.array([row + [0] * (width - len(row)) for row in rows], np.int64)


@cache
def _load_speech_and_noise():
    if DATA:
        return corpora.read_clips(DATA / "speech"), corpora.read_clips(DATA / "noise")[0]
    rng = np.random.default_rng(0)
    speech = [corpora.synthesise_speech(rng, length).astype(np.float32) for length in rng.integers(32_000, 200_000, 70)]
    return speech, rng.standard_normal(500_000, np.float32)


def _pair_with_noise(references):
    rng = np.random.default_rng(0)
    return references, [
        corpora.add_noise(clip, _load_speech_and_noise()[1], rng.uniform(0, 20), rng) for clip in references
    ]


def make_speech_pairs(count, rate=16_000, dtype=np.float32):
    """Clips of unequal length, 7 s on average, and the same with noise."""
    columns = _pair_with_noise([*islice(cycle(_load_speech_and_noise()[0]), count)])
    return tuple([soxr.resample(clip, 16_000, rate).astype(dtype) for clip in column] for column in columns)


def make_excerpts(count, seconds, dtype=np.float32):
    """`(count, time)` arrays of speech, and the same with noise."""
    stream = np.resize(np.concatenate(_load_speech_and_noise()[0]), (count, int(16_000 * seconds)))
    return tuple(np.array(column, dtype) for column in _pair_with_noise(stream))


def make_short_excerpts(count):
    """Half-second excerpts with sound throughout, so that STOI can score them."""
    references, estimates = make_excerpts(4 * count, 0.5)
    energies = (references.reshape(4 * count, 40, -1) ** 2).sum(axis=2)
    steadiest = np.argsort(energies.min(axis=1) / energies.max(axis=1))[-count:]
    return references[steadiest], estimates[steadiest]


def make_mixtures(count):
    """`(count, 2, time)` sources, and estimates that leak into each other."""
    references, noisy = (
        column.reshape(2, count, -1).swapaxes(0, 1).copy() for column in make_excerpts(2 * count, 4, np.float64)
    )
    return references, (noisy + 0.2 * references[:, ::-1])[:, ::-1].copy()
