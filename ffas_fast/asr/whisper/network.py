"""Whisper's encoder, and one step of its decoder over a preallocated cache."""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from ffas_fast.asr.attention import compute_attention
from ffas_fast.asr.backend import Backend
from ffas_fast.asr.encoder import Block, stack_projections
from ffas_fast.asr.layers import LayerNorm, Linear

# Tensor cores need aligned rows of logits.
_VOCABULARY_MULTIPLE = 64


class AudioEncoder:
    def __init__(self, source: Any, backend: Backend) -> None:
        self._convolutions = [
            (Linear(conv.weight.mT.flatten(1), conv.bias, backend), conv.stride[0])
            for conv in (source.conv1, source.conv2)
        ]
        self._positions = backend.copy_weight(source.embed_positions.weight)
        self._blocks = [Block(_adapt_layer(layer), backend, Linear, norm_first=True) for layer in source.layers]
        self._norm = LayerNorm(source.layer_norm, backend)

    def __call__(self, windows: Sequence[Tensor]) -> Tensor:
        """`(windows * frames, channels)` from `(frames, bands)` windows. A short window's last frame repeats."""
        frame_count, device = len(self._positions), self._positions.device
        length = max(map(len, windows))
        length += length % 2
        rows = torch.stack([torch.cat([window, window[-1:].expand(length - len(window), -1)]) for window in windows])
        for product, stride in self._convolutions:
            inputs = pad(rows, (0, 0, 1, 1)).flatten(1).unfold(1, 3 * rows.shape[2], stride * rows.shape[2])
            rows = product(inputs.flatten(0, 1), gelu=True).unflatten(0, (len(windows), -1))
        # Over the repeated frames the output is constant too, except for the last row, which reads the padding.
        indices = torch.arange(frame_count, device=device).clamp_(max=rows.shape[1] - 2)
        indices[-1:] += 1
        rows = rows.index_select(1, indices).add_(self._positions).flatten(0, 1)
        for block in self._blocks:
            rows = block(rows, self._attend)
        return self._norm(rows)

    def _attend(self, qkv: Tensor, head_count: int, head_size: int) -> Tensor:
        windows = qkv.view(-1, len(self._positions), 3, head_count, head_size)
        if windows.is_cpu and windows.dtype == torch.float32:
            return torch.from_numpy(compute_attention(windows.numpy(), torch.get_num_threads())).view(len(qkv), -1)
        query, key, value = windows.permute(2, 0, 3, 1, 4).unbind()
        return scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(len(qkv), -1)


def _adapt_layer(layer: Any) -> SimpleNamespace:
    """An encoder layer under the attribute names that `Block` reads."""
    return SimpleNamespace(
        attention=layer.self_attn,
        layer_norm=layer.self_attn_layer_norm,
        feed_forward=SimpleNamespace(intermediate_dense=layer.fc1, output_dense=layer.fc2),
        final_layer_norm=layer.final_layer_norm,
    )


class Cache(NamedTuple):
    """Keys and values, each `(layers, 2, slots, heads, positions, head size)`."""

    audio: Tensor
    text: Tensor


class _DecoderLayer:
    def __init__(self, source: Any, backend: Backend) -> None:
        text, audio = source.self_attn, source.encoder_attn
        self._norms = [
            LayerNorm(norm, backend)
            for norm in (source.self_attn_layer_norm, source.encoder_attn_layer_norm, source.final_layer_norm)
        ]
        self.project_audio = Linear(*stack_projections(audio.k_proj, audio.v_proj), backend)
        self._qkv = Linear(*stack_projections(text.q_proj, text.k_proj, text.v_proj), backend, few_rows=True)
        self._merge_text, self._query, self._merge_audio, self._expand, self._contract = (
            Linear(layer.weight, layer.bias, backend, few_rows=True)
            for layer in (text.out_proj, audio.q_proj, audio.out_proj, source.fc1, source.fc2)
        )

    def __call__(
        self, rows: Tensor, audio: Tensor, text: Tensor, slots: Tensor, positions: Tensor, mask: Tensor
    ) -> Tensor:
        head_shape = text.shape[2], text.shape[4]
        qkv = self._qkv(self._norms[0](rows)).view(len(rows), 3, *head_shape)
        text.permute(1, 3, 0, 2, 4)[slots, positions] = qkv[:, 1:]
        keys, values = text[:, :, :, : mask.shape[-1]].unbind()
        heads = scaled_dot_product_attention(qkv[:, 0, :, None], keys, values, mask)
        rows = self._merge_text(heads.flatten(1), residual=rows)
        query = self._query(self._norms[1](rows)).view(len(rows), head_shape[0], 1, -1)
        rows = self._merge_audio(scaled_dot_product_attention(query, audio[0], audio[1]).flatten(1), residual=rows)
        return self._contract(self._expand(self._norms[2](rows), gelu=True), residual=rows)


class TextDecoder:
    def __init__(self, model: Any, suppressed: Sequence[int], backend: Backend) -> None:
        source, config = model.model.decoder, model.config
        self._backend, self._audio_frames = backend, config.max_source_positions
        self._head_shape = config.decoder_attention_heads, config.d_model // config.decoder_attention_heads
        self.max_length: int = config.max_target_positions
        self._embeddings = backend.copy_weight(source.embed_tokens.weight)
        self._positions = backend.copy_weight(source.embed_positions.weight)
        self._layers = [_DecoderLayer(layer, backend) for layer in source.layers]
        self._norm = LayerNorm(source.layer_norm, backend)
        padding = -config.vocab_size % _VOCABULARY_MULTIPLE
        bias = pad(torch.zeros(config.vocab_size), (0, padding), value=-torch.inf)
        bias[[token for token in suppressed if token < config.vocab_size]] = -torch.inf
        self._head = Linear(pad(model.proj_out.weight, (0, 0, 0, padding)), bias, backend, few_rows=True)
        self._causal_mask = backend.copy_weight(torch.full((self.max_length,) * 2, -torch.inf).triu(1))

    @property
    def bytes_per_slot(self) -> int:
        channel_count, position_count = self._embeddings.shape[1], self._audio_frames + self.max_length
        return int(2 * len(self._layers) * position_count * channel_count * self._backend.dtype.itemsize)

    def allocate_cache(self, slot_count: int) -> Cache:
        """A mask does not hide NaN, so the text's part starts as zeros."""
        shape, head_size = (len(self._layers), 2, slot_count, self._head_shape[0]), self._head_shape[1]
        audio = self._embeddings.new_empty(*shape, self._audio_frames, head_size)
        return Cache(audio, self._embeddings.new_zeros(*shape, self.max_length, head_size))

    def project_audio(self, encoded: Tensor) -> Iterator[Tensor]:
        """Each layer's cross-attention keys and values, in the layout of `Cache`."""
        for layer in self._layers:
            yield layer.project_audio(encoded).view(-1, self._audio_frames, 2, *self._head_shape).permute(2, 0, 3, 1, 4)

    def compute_logits(self, tokens: Tensor, positions: Tensor, cache: Cache, length: int) -> Tensor:
        """The logits after one more token in each of the cache's first slots. `length` exceeds every position."""
        rows = self._embeddings.index_select(0, tokens) + self._positions.index_select(0, positions)
        mask = self._causal_mask[:, :length].index_select(0, positions)[:, None, None]
        slots = torch.arange(len(tokens), device=tokens.device)
        audio, text = (part[:, :, : len(tokens)].unbind() for part in cache)
        for layer, layer_audio, layer_text in zip(self._layers, audio, text, strict=True):
            rows = layer(rows, layer_audio, layer_text, slots, positions, mask)
        return self._head(self._norm(rows))
