"""Text metrics. Peers receive normalised text, and all cores if they can use them."""

import re
import unicodedata
from functools import cache, partial

import jiwer
import kaldialign
import numpy as np
import pyarrow
import werx
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist
from whisper_normalizer.english import EnglishTextNormalizer

import ffas_fast
from benchmarks import inputs
from benchmarks.row import Row, make_call, make_loop
from ffas_fast.reference import alignment as reference_alignment
from ffas_fast.reference import text as reference_text

PUNCTUATION, VOWEL_MARKS = re.compile(r"[^\w\s'’]"), re.compile("[\u064b-\u0652]+")
WORD = re.compile(r"[\u4e00-\u9fff]|(?:[^\W\u4e00-\u9fff]+|')+")


def use_normalised_text(contender):
    def prepare(*pair):
        normalise = cache(lambda text: "".join(symbol or " " for symbol in reference_text.split_characters(text)))
        return contender(*([normalise(text).encode().decode() for text in texts] for texts in pair))

    return prepare


def wrap_werx(normalise):
    return make_call(lambda *pair: werx.wer(*([*map(normalise, texts)] for texts in pair)))


def normalise_with_regex(text):
    return PUNCTUATION.sub(" ", text.lower())


def apply_script_rules(text):
    """Apply the "spoken" rules that Mandarin and Arabic need, in plain Python."""
    text = VOWEL_MARKS.sub("", unicodedata.normalize("NFKC", text).lower())
    return " ".join(WORD.findall(text))


def build_normalising_row(work, make_inputs, peer, normalise, agree=True):
    peers = {f"{peer}, then werx": wrap_werx(normalise)}
    return Row(
        f"WER, {work}",
        make_inputs,
        make_call(ffas_fast.wer),
        peers,
        prepare_reference_rate(reference_text.split_words),
        50,
        10,
        peers_agree=agree,
    )


def prepare_reference_rate(split):
    def compute_rate(references, hypotheses):
        edits = sum(map(reference_text.edit_distance, map(split, references), map(split, hypotheses)))
        return edits / sum(len(split(text)) for text in references)

    return make_call(compute_rate)


def prepare_rapidfuzz_loop(references, hypotheses, hinted=False):
    """With `hinted`, each pair's exact distance is passed as `score_hint`."""
    length, distance = sum(len(text.split()) for text in references), Levenshtein.distance
    if not hinted:
        return lambda: sum(map(distance, map(str.split, references), map(str.split, hypotheses))) / length
    triples = [
        (reference, hypothesis, distance(reference.split(), hypothesis.split()))
        for reference, hypothesis in zip(references, hypotheses, strict=True)
    ]
    return lambda: (
        sum(distance(reference.split(), hypothesis.split(), score_hint=hint) for reference, hypothesis, hint in triples)
        / length
    )


def prepare_rapidfuzz_cer(references, hypotheses, hint_percentile=None, workers=-1):
    distances = partial(cpdist, references, hypotheses, scorer=Levenshtein.distance, workers=workers)
    hint = None if hint_percentile is None else int(np.percentile(distances(), hint_percentile))
    length = sum(map(len, references))
    return lambda: distances(score_hint=hint).sum() / length


def build_wer_row(work, make_inputs, target=2, is_long=False, ours=None):
    peers = {"werx": make_call(werx.wer), "rapidfuzz loop": prepare_rapidfuzz_loop}
    if is_long:
        peers = {
            "rapidfuzz with `score_hint`": partial(prepare_rapidfuzz_loop, hinted=True),
            "rapidfuzz loop": prepare_rapidfuzz_loop,
        }
    peers = {name: use_normalised_text(peer) for name, peer in peers.items()}
    return Row(
        f"WER, {work}",
        make_inputs,
        ours or make_call(ffas_fast.wer),
        peers,
        None if is_long else prepare_reference_rate(reference_text.split_words),
        50,
        target,
    )


def build_cer_row(work, make_inputs, target=2, is_long=False):
    peers = {
        "rapidfuzz `cpdist`": prepare_rapidfuzz_cer,
        "`cpdist`, one thread": partial(prepare_rapidfuzz_cer, workers=1),
    }
    for percentile in (0, 50, 100) if is_long else ():
        peers[f"`cpdist` with `score_hint` (p{percentile})"] = partial(
            prepare_rapidfuzz_cer, hint_percentile=percentile
        )
    peers = {name: use_normalised_text(peer) for name, peer in peers.items()}
    return Row(
        f"CER, {work}",
        make_inputs,
        make_call(ffas_fast.cer),
        peers,
        None if is_long else prepare_reference_rate(reference_text.split_characters),
        20,
        target,
    )


def build_unicode_form_row(work, make_inputs, form):
    def run_peer(*pair):
        return prepare_rapidfuzz_cer(*([*map(partial(unicodedata.normalize, form), texts)] for texts in pair))()

    return Row(f"CER, {work}", make_inputs, make_call(ffas_fast.cer), {f"{form}, then `cpdist`": make_call(run_peer)})


def remove_padding(references, hypotheses, reference_lengths, hypothesis_lengths):
    batches = (references, reference_lengths), (hypotheses, hypothesis_lengths)
    return [[row[:length] for row, length in zip(rows.tolist(), lengths, strict=True)] for rows, lengths in batches]


def build_distance_row(work, make_inputs, target=2, costs=(1, 1, 1), padded=True):
    def prepare_ours(*arrays):
        lengths = {"reference_lengths": arrays[2], "hypothesis_lengths": arrays[3]} if padded else {}
        return partial(
            ffas_fast.edit_distance, *(arrays[:2] if padded else remove_padding(*arrays)), costs=costs, **lengths
        )

    peer = make_call(cpdist, scorer=Levenshtein.distance, workers=-1, scorer_kwargs={"weights": costs[::-1]})
    peers = {"`cpdist` on lists of ints": lambda *arrays: peer(*remove_padding(*arrays))}
    return Row(
        f"`edit_distance`, {work}",
        make_inputs,
        prepare_ours,
        peers,
        lambda *arrays: make_loop(reference_text.edit_distance, costs)(*remove_padding(*arrays)),
        50,
        target,
    )


def count_errors(references, hypotheses, **options):
    counts = ffas_fast.word_errors(references, hypotheses, **options)
    return counts.substitutions.sum() + counts.deletions.sum() + counts.insertions.sum()


def count_jiwer_errors(references, hypotheses):
    output = jiwer.process_words(references, hypotheses)
    return output.substitutions + output.deletions + output.insertions


def count_kaldialign_errors(references, hypotheses, **options):
    return kaldialign.batch_error_rate(map(str.split, references), map(str.split, hypotheses), **options)["total"]


def count_reference_errors(references, hypotheses, merge_compounds=False):
    pairs = zip(map(str.split, references), map(str.split, hypotheses), strict=True)
    return sum(
        letter in "SDI"
        for pair in pairs
        for letter in reference_alignment.compute_operations(*pair, "jiwer", merge_compounds)
    )


def count_aligned_edits(reference, hypothesis):
    operations = ffas_fast.align(reference, hypothesis).operations
    return len(operations) - operations.count("=")


def prepare_whisper_and_werx(references, hypotheses):
    normalise = EnglishTextNormalizer(compat="whisper")
    return lambda: werx.wer([*map(normalise, references)], [*map(normalise, hypotheses)])


def build_english_row(work, make_inputs):
    peers = {"whisper-normalizer, then werx": prepare_whisper_and_werx}
    return Row(
        f'WER with `"english"`, {work}',
        make_inputs,
        make_call(ffas_fast.wer, normalize="english"),
        peers,
        target=5,
        tolerance=1e-3,
    )


def compute_interval(references, hypotheses):
    counts = ffas_fast.count_edits(references, hypotheses)
    return ffas_fast.stats.Bootstrap().rate(counts.edits, counts.lengths).interval


def compute_kaldialign_interval(references, hypotheses):
    result = kaldialign.bootstrap_wer_ci([*map(str.split, references)], [*map(str.split, hypotheses)])
    return result["ci95min"], result["ci95max"]


ROWS = [
    build_wer_row("100,000 short pairs", partial(inputs.make_short_pairs, 100_000), 8),
    build_cer_row("100,000 short pairs", partial(inputs.make_short_pairs, 100_000)),
    build_cer_row("100,000 Mandarin pairs, mostly equal", partial(inputs.make_mandarin_pairs, 100_000), 1),
    build_wer_row("11 hour-long calls", inputs.load_calls, 4, is_long=True),
    build_cer_row("11 hour-long calls", inputs.load_calls, is_long=True),
    build_distance_row("50,000 padded int64 pairs", partial(inputs.make_token_ids, 50_000), 8),
    Row(
        "`wer`, 2,000 calls on one short pair",
        partial(inputs.make_short_pairs, 2000),
        make_loop(ffas_fast.wer),
        {"jiwer": make_loop(jiwer.wer)},
        target=6,
    ),
    *(
        row(work, make_inputs)
        for work, make_inputs in {
            "3,000 short pairs": partial(inputs.make_short_pairs, 3000),
            "30,000 pairs with half the words wrong": partial(inputs.make_half_wrong_pairs, 30_000),
            "30,000 cased, punctuated pairs": partial(inputs.make_cased_pairs, 30_000),
            "30,000 Cyrillic pairs": partial(inputs.make_cyrillic_pairs, 30_000),
        }.items()
        for row in (build_wer_row, build_cer_row)
    ),
    *(
        row(f"{20_000 // size:,} items of {size} sentences", partial(inputs.make_paragraphs, size), is_long=True)
        for size in (5, 50)
        for row in (build_wer_row, build_cer_row)
    ),
    build_wer_row(
        "100,000 short pairs in Arrow columns",
        partial(inputs.make_short_pairs, 100_000),
        ours=lambda *pair: partial(ffas_fast.wer, *map(pyarrow.array, pair)),
    ),
    build_cer_row("10 short pairs", partial(inputs.make_short_pairs, 10)),
    build_unicode_form_row(
        "10,000 pairs with decomposed accents", partial(inputs.make_decomposed_pairs, 10_000), "NFC"
    ),
    build_unicode_form_row("10,000 pairs with ligatures", partial(inputs.make_ligature_pairs, 10_000), "NFKC"),
    build_normalising_row(
        "30,000 punctuated pairs with curly apostrophes",
        partial(inputs.make_curly_quote_pairs, 30_000),
        "a regex",
        normalise_with_regex,
        False,
    ),
    *(
        build_normalising_row(f"30,000 {kind}", partial(make_inputs, 30_000), "the rules in Python", apply_script_rules)
        for kind, make_inputs in {
            "Mandarin pairs": inputs.make_mandarin_pairs,
            "code-switched pairs": inputs.make_code_switched_pairs,
            "Arabic pairs with vowel marks": inputs.make_arabic_pairs,
        }.items()
    ),
    Row(
        "`edit_distance`, 2,000 calls on two strings",
        partial(inputs.make_short_pairs, 2000),
        make_loop(ffas_fast.edit_distance),
        {"rapidfuzz": make_loop(Levenshtein.distance)},
    ),
    Row(
        "`edit_distance`, 20,000 pairs of word lists",
        partial(inputs.make_word_lists, 20_000),
        make_call(ffas_fast.edit_distance),
        {"rapidfuzz `cpdist`": make_call(cpdist, scorer=Levenshtein.distance, workers=-1)},
    ),
    build_distance_row("50,000 padded pairs, far apart", partial(inputs.make_random_ids, 50_000), 8),
    build_distance_row("50,000 pairs of lists", partial(inputs.make_token_ids, 50_000), padded=False),
    build_distance_row("50,000 padded pairs, costs 4/3/3", partial(inputs.make_random_ids, 50_000), costs=(4, 3, 3)),
    Row(
        "S/D/I, 18,000 pairs",
        partial(inputs.make_short_pairs, 18_000),
        make_call(count_errors),
        {"kaldialign": make_call(count_kaldialign_errors), "jiwer": make_call(count_jiwer_errors)},
        make_call(count_reference_errors),
        20,
        target=20,
    ),
    Row(
        "S/D/I, 18,000 pairs, Kaldi's style",
        partial(inputs.make_short_pairs, 18_000),
        make_call(count_errors, style="kaldi"),
        {"kaldialign": make_call(count_kaldialign_errors)},
        target=20,
    ),
    Row(
        "S/D/I, 18,000 pairs, `merge_compounds`",
        partial(inputs.make_short_pairs, 18_000),
        make_call(count_errors, merge_compounds=True),
        {"kaldialign": make_call(count_kaldialign_errors, merge_compounds=True)},
        make_call(count_reference_errors, merge_compounds=True),
        20,
        target=20,
    ),
    Row(
        "`align`, 11 hour-long calls, one at a time",
        inputs.load_calls,
        make_loop(count_aligned_edits),
        {"jiwer": use_normalised_text(make_loop(count_jiwer_errors))},
        target=4,
    ),
    Row(
        "`align`, 2,000 calls on one short pair",
        partial(inputs.make_short_pairs, 2000),
        make_loop(count_aligned_edits),
        {"jiwer": make_loop(count_jiwer_errors)},
    ),
    build_english_row("2,620 unseen sentences", partial(inputs.load_system, "baseline")),
    build_english_row("5,000 unseen sentences with numbers", partial(inputs.make_cased_pairs, 5000)),
    Row(
        "10,000 bootstrap replications",
        partial(inputs.load_system, "baseline"),
        make_call(compute_interval),
        {"kaldialign": make_call(compute_kaldialign_interval)},
        target=5,
        tolerance=5e-4,
    ),
]
