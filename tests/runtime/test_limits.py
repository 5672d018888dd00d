"""Input past each stated limit is rejected, and input at the limit is scored, in little memory."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")

EXPECTED_ERRORS = {
    "wer('a' * 10_000_001, 'a')": "over the limit of 10,000,000",
    "cer('a', 'a' * 10_000_001)": "over the limit of 10,000,000",
    "align('a' * 10_000_001, 'a')": "over the limit of 10,000,000",
    "edit_distance(np.broadcast_to(1, 10**10), [1])": "over the limit of 10,000,000",
    "edit_distance(range(10**10), [1])": "over the limit of 10,000,000",
    "edit_distance([[1]], [range(10**10)])": "over the limit of 10,000,000",
    "wer('a' * 10_000_001, 'a', normalize=lambda text: 1 / 0)": "over the limit of 10,000,000",
    "align('ab' * 2_000_000, 'cdb' * 1_330_000, unit='char', style='kaldi')": "too long to align",
    "align('a ' * 150_000, 'b ' * 150_000, style='sclite')": "too long to align",
    "align('a ' * 150_000, 'b ' * 150_000, merge_compounds=True)": "too long to align",
    "sdr(*make_pair(16_000), filter_length=16_385)": "over the limit of 16384",
    "sdr(*make_pair(16_000), filter_length=10**15)": "over the limit of 16384",
    "bss_eval(*make_pair(32, 16_000), filter_length=513)": "over the limit of 16384",
    "bss_eval(*make_pair(33, 16_000), filter_length=1)": "over the limit of 32",
    "pesq(*make_pair(121 * 8000), 8000)": "120 s is the most",
    "stoi(*make_pair(16_000), 3999)": "from 4000 to 384000",
    "stoi(*make_pair(16_000), 384_001)": "from 4000 to 384000",
    "stoi(*make_pair(16_000), 10**400)": "from 4000 to 384000",
    "stats.Bootstrap(replications=10_000_001)": "to 10000000",
}
EXPECTED_RESULTS = {
    "cer('a' * 10_000_000, 'a' * 9_999_999 + 'b')": "1e-07",
    "round(sdr(*make_pair(160_000), filter_length=16_384) / 10)": "2",
    "bss_eval(*make_pair(32, 16_000), filter_length=8).permutation.tolist() == [*range(32)]": "True",
    "stoi(*make_pair(8000), 4000) > 0.5": "True",
    "stoi(*make_pair(384_000), 384_000) > 0.5": "True",
    "stoi(*make_pair(384_000), 383_999) > 0.5": "True",
    "align('a b c ' * 60_000, 'a b d ' * 1000 + 'a b c ' * 58_999 + 'x', style='kaldi').counts.edits.sum()": "1003",
}
PROGRAM = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
import numpy as np
from ffas_fast import InputError, align, bss_eval, cer, edit_distance, pesq, sdr, stats, stoi, wer

def make_pair(*shape):
    signal, error = np.random.default_rng(0).normal(size=(2, *shape))
    return signal, signal + 0.1 * error

for call in sys.argv[1:]:
    try:
        print(eval(call))
    except InputError as error:
        print("rejected:", error)
"""


def evaluate_calls(calls):
    # Each thread reserves address space, so the cap would otherwise depend on the number of cores.
    environment = os.environ | dict.fromkeys(["FFAS_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, *calls], env=environment, text=True, timeout=600)
    return dict(zip(calls, output.splitlines(), strict=True))


def test_input_past_a_limit_is_rejected_by_name():
    for call, outcome in evaluate_calls(EXPECTED_ERRORS).items():
        assert outcome.startswith("rejected:") and EXPECTED_ERRORS[call] in outcome, call


def test_input_at_a_limit_is_scored():
    assert evaluate_calls(EXPECTED_RESULTS) == EXPECTED_RESULTS
