"""The error that DNSMOS raises when its dependencies are not installed. These tests need none of them."""

import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

import ffas_fast
from ffas_fast import MissingExtraError, dnsmos, errors, evaluate
from ffas_fast.audio.dnsmos_networks import load_networks
from ffas_fast.cli import main

AUDIO_PATH = Path(ffas_fast.__file__).parent / "sample/near/utt01.ogg"
NO_BUILD = "needs onnxruntime, which has no build for Python 3.15: use Python 3.14."


@pytest.mark.parametrize(
    ("python_version", "missing_modules", "expected"),
    [
        ((3, 15), ["onnxruntime"], NO_BUILD),
        ((3, 15), ["onnxruntime", "onnx", "speechmos"], NO_BUILD),
        ((3, 14), ["onnxruntime", "onnx", "speechmos"], 'pip install ".[dnsmos]"'),
    ],
)
def test_every_entry_point_names_the_cause(monkeypatch, python_version, missing_modules, expected):
    monkeypatch.setattr(errors, "sys", SimpleNamespace(version_info=python_version))
    for module in missing_modules:
        monkeypatch.setitem(sys.modules, module, None)
    load_networks.cache_clear()
    with pytest.raises(MissingExtraError) as function_error:
        dnsmos(np.ones(16_000), 16_000)
    with pytest.raises(MissingExtraError) as evaluate_error:
        evaluate(None, AUDIO_PATH, metrics=["dnsmos"])
    result = CliRunner().invoke(main, ["audio", "--no-reference", str(AUDIO_PATH), "--metrics", "dnsmos"])
    assert result.exit_code == 2
    for message in str(function_error.value), str(evaluate_error.value), " ".join(result.stderr.split()):
        assert expected in message
        assert ("pip install" in message) == (expected != NO_BUILD)
