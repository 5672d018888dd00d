"""Variants of the small test checkpoint, and the devices to run them on."""

import numpy as np
import pytest
import torch

NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=NEEDS_GPU)]
ARCHITECTURES = {
    "base": {},
    "large": {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True},
    "group norm with bias": {"conv_bias": True, "do_stable_layer_norm": True, "layer_norm_eps": 0.01},
    "odd shapes": {
        "conv_dim": (8, 6, 8, 8),
        "conv_kernel": (7, 3, 5, 3),
        "conv_stride": (4, 2, 3, 2),
        "num_conv_pos_embeddings": 15,
    },
    "several blocks": {"conv_dim": (72, 64, 8, 8, 8, 8, 130), "hidden_size": 80, "num_attention_heads": 1},
    "hubert": {"kind": "HubertForCTC"},
    "hubert with batch norm": {"kind": "HubertForCTC", "conv_pos_batch_norm": True, "feat_proj_layer_norm": False},
}


def generate_noise(*seconds):
    random = np.random.default_rng(0)
    return [random.normal(0, 1, int(16_000 * length)).astype(np.float32) for length in seconds]
