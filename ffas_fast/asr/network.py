"""The forward pass of Wav2Vec2 and HuBERT in torch operations, over clips packed end to end with no padding or mask."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from ffas_fast.asr.backend import Backend
from ffas_fast.asr.clips import normalize_waveform
from ffas_fast.asr.encoder import Encoder
from ffas_fast.asr.front_end import Framing, FrontEnd
from ffas_fast.asr.layers import Linear
from ffas_fast.asr.positions import Positions


class TorchNetwork:
    """Built from a `Wav2Vec2ForCTC` or `HubertForCTC` in float32, to which it keeps no reference."""

    def __init__(self, model: Any, backend: Backend) -> None:
        self.backend, self.framing = backend, Framing.from_config(model.config)
        with backend.inference_mode():
            self._front_end = FrontEnd(model.base_model.feature_extractor.conv_layers, self.framing, backend)
            self._positions = Positions(model.base_model.encoder.pos_conv_embed, backend)
            self._encoder = Encoder(model, backend, Linear)

    def compute_logits(self, clips: Sequence[NDArray[np.float32]], *, normalize: bool = False) -> Tensor:
        with self.backend.inference_mode():
            rows, lengths = self._front_end(list(map(normalize_waveform, clips)) if normalize else clips)
            runs = [(len(list(run)), length) for length, run in groupby(lengths)]
            logits = self._encoder(rows, partial(self._positions, lengths=lengths), partial(self._attend, runs=runs))
            return logits[: sum(lengths[: len(clips)])]

    def _attend(self, qkv: Tensor, head_count: int, head_size: int, runs: Sequence[tuple[int, int]]) -> Tensor:
        """One call for each run of consecutive clips of one length. A run is `(clip_count, length)`."""
        parts = qkv.to(self.backend.product_dtype).split([clip_count * length for clip_count, length in runs])
        outputs = []
        for run, shape in zip(parts, runs, strict=True):
            query, key, value = run.view(*shape, 3, head_count, head_size).permute(2, 0, 3, 1, 4).unbind()
            outputs.append(scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(len(run), -1))
        return (torch.cat(outputs) if len(outputs) > 1 else outputs[0]).to(qkv.dtype)
