"""Matching the `language` option against the languages that a checkpoint's files declare."""

from collections.abc import Collection

from huggingface_hub import metadata_load
from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from ffas_fast.asr import loading
from ffas_fast.errors import InputError

_MAX_LISTED_CODES = 8


def convert_to_code(language: str) -> str:
    """The code for an English name such as "German". A code is returned unchanged."""
    return str(TO_LANGUAGE_CODE.get(language.lower(), language))


def choose_language(language: str | None, codes: Collection[str], name: str) -> str:
    """The one of `codes` that `language` means, for a model that must be given its language."""
    if language is None:
        if len(codes) == 1:
            return next(iter(codes))
        raise build_missing_language_error(name)
    matches = _find_matches(language, codes, name)
    if len(matches) > 1:
        raise InputError(f"language {language!r} is ambiguous for model {name!r}: give one of {_format_codes(matches)}")
    return matches[0]


def check_model_card(language: str | None, source: str, name: str) -> None:
    """For a model that takes no language: raise if its model card lists languages, and `language` is not one."""
    if language is not None and (codes := read_card_languages(source, name)):
        _find_matches(language, codes, name)


def read_card_languages(source: str, name: str) -> list[str]:
    """Empty if the model card lists none, or says "multilingual"."""
    with loading.translate_load_errors(name):
        path = loading.find_file(source, "README.md")
        declared = ((path and metadata_load(path)) or {}).get("language") or []
    # YAML reads an unquoted "no", the code of Norwegian, as False.
    codes = ["no" if code is False else str(code) for code in (declared if isinstance(declared, list) else [declared])]
    return [] if "multilingual" in codes else codes


def build_missing_language_error(name: str) -> InputError:
    return InputError(f"model {name!r} is multilingual and detects no language: set `language` to a code such as 'en'")


def _find_matches(language: str, codes: Collection[str], name: str) -> list[str]:
    if language in codes:
        return [language]
    expected = normalize_code(language)
    if matches := [code for code in codes if normalize_code(code) == expected]:
        return matches
    raise InputError(
        f"language {language!r} is not one that model {name!r} has ({_format_codes(codes)}): "
        "give one of those, or choose another model"
    )


def normalize_code(language: str) -> str:
    """One spelling for "de", "deu", "de-AT" and "German": CLDR's, without script or region."""
    from babel.core import get_global

    code = convert_to_code(language).lower().replace("-", "_").partition("_")[0]
    return str(get_global("language_aliases").get(code, code)).partition("_")[0]


def _format_codes(codes: Collection[str]) -> str:
    listed = ", ".join(map(repr, sorted(codes)[:_MAX_LISTED_CODES]))
    return listed if len(codes) <= _MAX_LISTED_CODES else f"{listed} and {len(codes) - _MAX_LISTED_CODES} more"
