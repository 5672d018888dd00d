"""Removing what a published report must not hold: absolute paths, and the text of exceptions from users' code."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_EXCEPTION_TEXT = r"(?s)(\braised? \w+(?=: )|\bfor each clip(?=, but )|\bone number(?=, but )).*"
_PATH_START = r"(?<![\w./\\~-])"
_DIRECTORIES = _PATH_START + r"(?:[A-Za-z]:\\|/(?!/))(?:[^\s/\\|]+[/\\])*(?=[^\s/\\|])"


def redact_reason(reason: str, inputs: Iterable[Path] = ()) -> str:
    """A failure's reason words an exception as "raised TYPE: TEXT". Its text may hold a URL or a key."""
    return redact_paths(re.sub(_EXCEPTION_TEXT, r"\1", reason), inputs)


def redact_paths(text: str, inputs: Iterable[Path] = ()) -> str:
    """Paths become relative to the working directory, else to an input's parent, else bare file names."""
    if os.sep not in text:
        return text
    for root in Path.cwd(), *sorted({path.parent for path in inputs}, key=lambda path: -len(path.parts)):
        if root != root.parent:
            text = re.sub(_PATH_START + re.escape(f"{root}{os.sep}"), "", text)
    return re.sub(_DIRECTORIES, "", text)
