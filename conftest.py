"""Some modules import torch, so their doctests are skipped where their extra is not installed."""

import os
import signal
from importlib.util import find_spec
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parent / "ffas_fast"
REQUIRED_MODULES = {PACKAGE / "asr": ("torch", "transformers"), PACKAGE / "compat/torchmetrics": ("torchmetrics",)}

# The tests call transformers directly too, and its HTTP client raises OverflowError for a timeout over 24 days.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 0) > 86_400:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "86400"

# A shell's background job ignores SIGINT, and so would the processes that the tests interrupt.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

# These modules have no doctests, and need Triton or torch to be imported.
collect_ignore = ["ffas_fast/asr/gpu", "tests/asr/architectures.py", "tests/asr/generic_checkpoints.py"]


def pytest_make_collect_report(collector):
    if isinstance(collector, pytest.Module):
        for directory, modules in REQUIRED_MODULES.items():
            if collector.path.resolve().is_relative_to(directory) and not all(map(find_spec, modules)):
                reason = f"could not import {' and '.join(modules)}, which these doctests need"
                return pytest.CollectReport(collector.nodeid, "skipped", (str(directory), 1, reason), [])
    return None
