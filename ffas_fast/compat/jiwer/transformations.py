"""Predefined pipelines. The contiguous ones join all sentences, so the sentence counts may differ."""

from ffas_fast.compat.jiwer import transforms as tr

__all__ = [
    "cer_contiguous",
    "cer_default",
    "wer_contiguous",
    "wer_default",
    "wer_standardize",
    "wer_standardize_contiguous",
]


def _build_word_pipeline(*, standardize: bool, contiguous: bool) -> tr.Compose:
    standardizing = [
        tr.ToLowerCase(),
        tr.ExpandCommonEnglishContractions(),
        tr.RemoveKaldiNonWords(),
        tr.RemoveWhiteSpace(replace_by_space=True),
    ]
    spacing, joining = [tr.RemoveMultipleSpaces(), tr.Strip()], [tr.ReduceToSingleSentence()]
    return tr.Compose([*standardizing * standardize, *spacing, *joining * contiguous, tr.ReduceToListOfListOfWords()])


wer_default = _build_word_pipeline(standardize=False, contiguous=False)
wer_contiguous = _build_word_pipeline(standardize=False, contiguous=True)
wer_standardize = _build_word_pipeline(standardize=True, contiguous=False)
wer_standardize_contiguous = _build_word_pipeline(standardize=True, contiguous=True)
cer_default = tr.Compose([tr.Strip(), tr.ReduceToListOfListOfChars()])
cer_contiguous = tr.Compose([tr.Strip(), tr.ReduceToSingleSentence(), tr.ReduceToListOfListOfChars()])
