"""The transformer encoder of Wav2Vec2 (Baevski et al., 2020) and HuBERT (Hsu et al., 2021), over packed frames."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ffas_fast.asr.backend import Backend
from ffas_fast.asr.layers import LayerNorm, Linear

type Attention = Callable[[Tensor, int, int], Tensor]
"""Attention within each clip, from the queries, keys and values side by side, the head count and the head size."""


def stack_projections(*layers: Any) -> tuple[Tensor, Tensor]:
    """The weight and bias of one linear layer that gives these layers' outputs side by side."""
    biases = [layer.weight.new_zeros(layer.out_features) if layer.bias is None else layer.bias for layer in layers]
    return torch.cat([layer.weight for layer in layers]), torch.cat(biases)


class Block:
    """One transformer layer. `norm_first` is transformers' "stable layer norm"."""

    def __init__(self, source: Any, backend: Backend, linear_class: type[Linear], *, norm_first: bool) -> None:
        attention, feed_forward = source.attention, source.feed_forward
        self._head_count, self._head_size, self._norm_first = attention.num_heads, attention.head_dim, norm_first
        self._qkv = linear_class(*stack_projections(attention.q_proj, attention.k_proj, attention.v_proj), backend)
        self._merge, self._expand, self._contract = (
            linear_class(layer.weight, layer.bias, backend)
            for layer in (attention.out_proj, feed_forward.intermediate_dense, feed_forward.output_dense)
        )
        self._attention_norm = LayerNorm(source.layer_norm, backend)
        self._feed_forward_norm = LayerNorm(source.final_layer_norm, backend)

    def __call__(self, rows: Tensor, attend: Attention) -> Tensor:
        qkv = self._qkv(self._attention_norm(rows) if self._norm_first else rows)
        rows = self._merge(attend(qkv, self._head_count, self._head_size), residual=rows)
        if self._norm_first:
            return self._contract(self._expand(self._feed_forward_norm(rows), gelu=True), residual=rows)
        rows = self._attention_norm(rows)
        return self._feed_forward_norm(self._contract(self._expand(rows, gelu=True), residual=rows))


class Encoder:
    """From the convolutions' frames to logits."""

    def __init__(self, model: Any, backend: Backend, linear_class: type[Linear]) -> None:
        features, encoder = model.base_model.feature_projection, model.base_model.encoder
        self._norm_first = model.config.do_stable_layer_norm
        self._feature_norm = LayerNorm(features.layer_norm, backend) if hasattr(features, "layer_norm") else None
        self._projection = linear_class(features.projection.weight, features.projection.bias, backend)
        self._norm = LayerNorm(encoder.layer_norm, backend)
        self._blocks = [Block(layer, backend, linear_class, norm_first=self._norm_first) for layer in encoder.layers]
        # Logits rounded to half precision would tie.
        self._head = linear_class(model.lm_head.weight, model.lm_head.bias, replace(backend, dtype=torch.float32))

    def __call__(self, rows: Tensor, add_positions: Callable[[Tensor], Tensor], attend: Attention) -> Tensor:
        rows = add_positions(self._projection(self._feature_norm(rows) if self._feature_norm else rows))
        rows = rows if self._norm_first else self._norm(rows)
        for block in self._blocks:
            rows = block(rows, attend)
        return self._head(self._norm(rows) if self._norm_first else rows)
