"""The forward pass in a fixed number of launches, which small batches replay from CUDA graphs."""

from collections.abc import Sequence
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ffas_fast.asr.backend import Backend
from ffas_fast.asr.convolutions import Convolution
from ffas_fast.asr.encoder import Encoder
from ffas_fast.asr.front_end import Framing
from ffas_fast.asr.gpu.layers import FusedFirstConvolution, FusedLinear, FusedPositions, attend_within_clips
from ffas_fast.asr.gpu.layout import Capacity, Layout

# Up to these sizes, launching the kernels from Python takes longer than running them.
GRAPH_CAPACITIES = [Capacity(frames, 1, frames) for frames in (128, 256, 384, 512, 768, 1024)] + [
    Capacity(frames, 16, frames) for frames in (512, 1024, 1536, 2048, 3072)
]


class FusedNetwork:
    """Built from a `Wav2Vec2ForCTC` or `HubertForCTC` in float32. It reads none of torch's precision settings."""

    def __init__(self, model: Any, backend: Backend) -> None:
        layers = model.base_model.feature_extractor.conv_layers
        self.backend, self.framing = backend, Framing.from_config(model.config)
        with backend.disable_autograd():
            self._first = FusedFirstConvolution(layers[0], backend)
            self._convolutions = [Convolution(layer, backend, FusedLinear) for layer in layers[1:]]
            self._positions = FusedPositions(model.base_model.encoder.pos_conv_embed, backend)
            self._encoder = Encoder(model, backend, FusedLinear)
        self._layout = Layout(self.framing, self._first.taps, self._first.stride, self._positions.taps)

    def compute_logits(self, clips: Sequence[NDArray[np.float32]], *, normalize: bool = False) -> Tensor:
        with self.backend.disable_autograd():
            logits = self._run_batch(clips, self._layout.measure_batch(clips), normalize)
            return logits[: sum(map(self.framing.count_frames, map(len, clips)))]

    def _run_batch(self, clips: Sequence[NDArray[np.float32]], capacity: Capacity, normalize: bool) -> Tensor:
        buffer = self._layout.pack(clips, capacity, normalize=normalize, pin=self.backend.device.type == "cuda")
        return self._forward(buffer.to(self.backend.device, non_blocking=True), capacity)

    def _forward(self, buffer: Tensor, capacity: Capacity) -> Tensor:
        samples, tables = self._layout.unpack(buffer, capacity)
        rows = self._first(samples, tables, self.framing.hop)
        for convolution in self._convolutions:
            rows = convolution(rows)
        positions, attend = partial(self._positions, tables=tables), partial(attend_within_clips, tables=tables)
        return self._encoder(rows[: capacity.frame_count], positions, attend).index_select(0, tables.valid_frames)


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    buffer: Tensor
    logits: Tensor


class GraphedNetwork(FusedNetwork):
    """Every kernel is compiled and every graph captured at load time, so that no call pays for that or fails at it."""

    def __init__(self, model: Any, backend: Backend) -> None:
        super().__init__(model, backend)
        self._graphs: dict[Capacity, _Graph] = {}
        # The graphs share their memory, so one runs at a time, whatever the thread or stream.
        self._lock, self._finished = Lock(), torch.cuda.Event()
        with backend.disable_autograd(), torch.cuda.device(backend.device):
            pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                # The largest comes first, so that the others fit in its memory.
                for capacity in sorted(GRAPH_CAPACITIES, reverse=True):
                    self._graphs[capacity] = self._capture_graph(capacity, pool)
            stream.synchronize()
            torch.cuda.empty_cache()

    def _capture_graph(self, capacity: Capacity, pool: Any) -> _Graph:
        silence = np.zeros(self.framing.span, np.float32)
        buffer = self._layout.pack([silence], capacity, normalize=False, pin=False).to(self.backend.device)
        self._forward(buffer, capacity)  # compiles the kernels, which cannot happen during capture
        graph = torch.cuda.CUDAGraph()
        # This allocates tensors for torch's random generator, which the program's own graphs must be able to write to.
        with torch.inference_mode(False):
            graph.capture_begin(pool, capture_error_mode="thread_local")
        try:
            logits = self._forward(buffer, capacity)
        finally:
            graph.capture_end()
        return _Graph(graph, buffer, logits)

    def _run_batch(self, clips: Sequence[NDArray[np.float32]], capacity: Capacity, normalize: bool) -> Tensor:
        sufficient = [
            size
            for size in self._graphs
            if size.frame_count >= capacity.frame_count and size.clip_count >= capacity.clip_count
        ]
        with torch.cuda.device(self.backend.device):
            if not sufficient:
                return super()._run_batch(clips, capacity, normalize)
            graph, buffer, logits = self._graphs[min(sufficient)]
            packed = self._layout.pack(clips, min(sufficient), normalize=normalize, pin=True)
            with self._lock:
                self._finished.wait()
                buffer.copy_(packed, non_blocking=True)
                graph.replay()
                result = logits.clone()
                self._finished.record()
            return result
