"""The Triton kernels' numbers without a GPU. Triton reads TRITON_INTERPRET=1 when it is imported."""

import os

import numpy as np
import pytest

if os.environ.get("TRITON_INTERPRET") != "1":
    pytest.skip("needs TRITON_INTERPRET=1", allow_module_level=True)

import torch
import transformers

from ffas_fast.asr.backend import Backend
from ffas_fast.asr.gpu import layers
from ffas_fast.asr.gpu.layout import Capacity
from ffas_fast.asr.gpu.network import FusedNetwork
from tests.asr.architectures import ARCHITECTURES

# Rows that belong to no clip are uninitialized.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def load_network(directory, dtype=torch.float32):
    return FusedNetwork(transformers.AutoModelForCTC.from_pretrained(directory), Backend(torch.device("cpu"), dtype))


@pytest.mark.parametrize("settings", ARCHITECTURES.values(), ids=ARCHITECTURES)
def test_logits_equal_those_of_transformers(save_tiny, run_unbatched, clips, settings):
    directory, batch = save_tiny(**settings, num_hidden_layers=1), [*clips[:3], clips[3][:3000]]
    expected = torch.cat(run_unbatched(directory, batch)[0])
    torch.testing.assert_close(
        load_network(directory).compute_logits(batch, normalize=True), expected, rtol=0, atol=2e-4
    )


@pytest.mark.parametrize("capability", [(8, 0), (9, 0)])
def test_large_tiles_spare_capacity_and_long_clips_change_nothing(
    save_tiny, run_unbatched, clips, capability, monkeypatch
):
    """The graphs run with spare capacity. At 48 samples for each frame, a clip spans several tiles of keys."""
    monkeypatch.setattr(Backend, "capability", capability)
    monkeypatch.setattr(layers, "MIN_LARGE_TILES", 0)
    directory, batch = (
        save_tiny(**ARCHITECTURES["odd shapes"], intermediate_size=130, num_hidden_layers=1),
        [clips[5][:7000], clips[0]],
    )
    network, expected = load_network(directory), torch.cat(run_unbatched(directory, batch, raw=True)[0])
    capacity = Capacity(*np.add(network._layout.measure_batch(batch), (9, 1, 70)).tolist())
    torch.testing.assert_close(network._run_batch(batch, capacity, False)[: len(expected)], expected, rtol=0, atol=2e-4)


def test_float16_differs_by_rounding_only(tiny, run_unbatched, clips):
    exact = torch.cat(run_unbatched(tiny, clips[2:4], raw=True)[0])
    error = (load_network(tiny, torch.float16).compute_logits(clips[2:4]) - exact).abs().mean() / exact.std()
    assert 0 < error < 10 * torch.finfo(torch.float16).eps
