import dataclasses
import functools
import re
import subprocess
import sys

import pytest

from ffas_fast.errors import InputError
from ffas_fast.plugins import compute_function_signature, is_function_spec, load_function


class Remover:
    def __init__(self, words):
        self.words = set(words)

    def __call__(self, text):
        return " ".join(word for word in text.split() if word not in self.words)


def make_replacer(old):
    return lambda text: text.replace(old, "")


@dataclasses.dataclass(slots=True, repr=False)
class Truncator:
    length: int

    def __call__(self, text):
        return text[: self.length]


def decorate(function, length):
    return functools.wraps(function)(lambda text: function(text)[:length])


def make_unassigned_closure(assign=False):
    if assign:
        filler = "uh"
    return lambda text: text or filler


def make_global_reader(value):
    return eval("lambda text: [WORD for _ in text]", {"WORD": value})


def test_different_functions_get_different_signatures():
    functions = [
        lambda text: text.lower(),
        lambda text: text.upper(),
        str.lower,
        str.upper,
        " ".join,
        "".join,
        *map(make_replacer, "ab"),
        *map(make_global_reader, "ab"),
        *map(Remover, [["uh"], ["um"]]),
        *(Remover([word]).__call__ for word in "ab"),
        *(functools.partial(re.compile("x" * 300 + end).sub, "") for end in "ab"),
        *map(Truncator, [1, 2]),
        *(decorate(make_replacer("a"), length) for length in (1, 2)),
        make_unassigned_closure(),
        *(functools.cache(make_replacer(old)) for old in "cd"),
    ]
    assert len(set(map(compute_function_signature, functions))) == len(functions)


def test_a_signature_is_the_same_in_every_process():
    script = (
        "from ffas_fast.plugins import compute_function_signature\n"
        "WORDS, MARK = {'uh', 'um', 'er', 'ah'}, object()\n"
        "print(compute_function_signature(lambda text: MARK and text in WORDS or text in {'a', 'b', 'c'}))"
    )
    assert len({subprocess.check_output([sys.executable, "-c", script]) for _ in range(3)}) == 1


def test_loading_from_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "own_rules.py").write_text("NUMBER = 1\nclass Rules:\n    __call__ = staticmethod(str.upper)\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert load_function("own_rules:Rules")("a") == load_function("own_rules.py:Rules")("a") == "A"
    for spec, cause in ("own_rules:NUMBER", "not a function"), ("own_rules:absent", "absent"), ("absent:f", "absent"):
        with pytest.raises(InputError, match=cause):
            load_function(spec)
    assert not any(map(is_function_spec, ["openai/whisper-tiny", r"C:\models", "lower", None]))
