"""The device and precision that a network runs in, and the batch sizes that suit them."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from ffas_fast.asr.torch_settings import disable_cudnn, enforce_float32, suspend_default_device
from ffas_fast.errors import FfasError, InputError

# On a CPU, temporaries should stay in the cache and in the allocator's heap. A GPU needs few, large launches.
BATCH_SECONDS = {"cpu": 45.0, "cuda": 160.0}
CHUNK_FRAMES = {"cpu": 96, "cuda": 4096}
_CPU_CAPABILITY = torch.backends.cpu.get_cpu_capability()
# With AVX2, torch's own BLAS is the faster; with AVX-512 it can run at under half oneDNN's speed.
ONEDNN = _CPU_CAPABILITY == "AVX512"

_PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


@dataclass(frozen=True)
class Backend:
    device: torch.device
    dtype: torch.dtype

    @property
    def product_dtype(self) -> torch.dtype:
        """A CPU without half-precision products multiplies the same rounded numbers as float32."""
        if self.device.type != "cpu" or self.dtype == torch.float32:
            return self.dtype
        name = "bf16" if self.dtype == torch.bfloat16 else "fp16"
        is_native = _has_onednn() and getattr(torch.ops.mkldnn, f"_is_mkldnn_{name}_supported")()
        return self.dtype if is_native else torch.float32

    @property
    def has_onednn(self) -> bool:
        return self.device.type == "cpu" and _CPU_CAPABILITY.startswith("AVX") and _has_onednn()

    @property
    def uses_onednn(self) -> bool:
        return self.device.type == "cpu" and ONEDNN and _has_onednn()

    @property
    def capability(self) -> tuple[int, int]:
        """The compute capability of an NVIDIA GPU, and (0, 0) for any other device."""
        is_nvidia = self.device.type == "cuda" and not torch.version.hip
        return torch.cuda.get_device_capability(self.device) if is_nvidia else (0, 0)

    @property
    def supports_triton(self) -> bool:
        """Triton comes with torch on Linux. Its tensor core products start with Ampere."""
        return self.capability >= (8, 0) and find_spec("triton") is not None

    def copy_weight(self, values: Tensor) -> Tensor:
        """Always a copy, so that nothing keeps the checkpoint's file mapped."""
        return values.detach().to(self.device, self.dtype, copy=True)

    def upload(self, array: NDArray[Any]) -> Tensor:
        """A copy from pinned memory does not wait for the GPU's earlier work."""
        values = torch.from_numpy(array)
        return (values.pin_memory() if self.device.type == "cuda" else values).to(self.device, non_blocking=True)

    def start_download(self, values: Tensor) -> Callable[[], NDArray[Any]]:
        """Queue a copy to the host. The returned function waits for that copy alone, and not for later work."""
        if self.device.type != "cuda":
            return values.numpy
        copy, event = values.to("cpu", non_blocking=True), torch.cuda.Event()
        event.record(torch.cuda.current_stream(self.device))

        def finish_download() -> NDArray[Any]:
            event.synchronize()
            return copy.numpy().copy()  # pinned memory is scarce

        return finish_download

    @contextmanager
    def disable_autograd(self) -> Iterator[None]:
        """Suspend this thread's gradients and autocast."""
        with torch.inference_mode(), torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            yield

    @contextmanager
    def inference_mode(self) -> Iterator[None]:
        """Compute in `dtype`, whatever the calling program has set for its own models."""
        cudnn = disable_cudnn() if self.device.type == "cuda" else nullcontext()
        with self.disable_autograd(), suspend_default_device(), enforce_float32(), cudnn:
            yield


def choose_backend(device: str, precision: str) -> Backend:
    if not isinstance(precision, str) or precision not in _PRECISIONS:
        raise InputError(f"precision must be one of {', '.join(map(repr, _PRECISIONS))}, not {precision!r}")
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    device_type, colon, index = device.partition(":")
    if device_type not in BATCH_SECONDS or (colon and not index.isdecimal()):
        raise InputError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    if device_type == "cpu":
        return Backend(torch.device("cpu"), _PRECISIONS[precision])
    if int(index or 0) >= (device_count := torch.cuda.device_count()):
        raise InputError(f"device is {device!r}, but torch finds {device_count} CUDA devices; use 'auto' or 'cpu'")
    # "cuda" without an index would mean a different device in each thread.
    return Backend(torch.device("cuda", int(index) if index else torch.cuda.current_device()), _PRECISIONS[precision])


def _has_onednn() -> bool:
    return bool(torch.backends.mkldnn.is_available())


def warn_of_fallback(reason: str, error: Exception, backend: Backend) -> None:
    cause = str(error).strip().rpartition("\n")[2][:200]
    warnings.warn(
        f"{reason} on {backend.device} ({type(error).__name__}: {cause}), so the model runs on slower torch operations",
        RuntimeWarning,
        stacklevel=2,
    )


def is_out_of_memory(error: RuntimeError) -> bool:
    """CUDA itself, cuBLAS and cuFFT allocate outside torch's allocator and raise plain errors."""
    markers = "out of memory", "ALLOC_FAILED", "CUFFT_INTERNAL_ERROR", "can't allocate memory"
    return isinstance(error, torch.OutOfMemoryError) or any(marker in str(error) for marker in markers)


def check_batch_can_shrink(error: RuntimeError, clip_count: int, backend: Backend) -> None:
    """Raise, unless `error` is an out-of-memory error for a batch of several clips."""
    if not is_out_of_memory(error):
        raise error
    if clip_count == 1:
        raise FfasError(
            f"{backend.device} has too little free memory for even one clip: free some or use the CPU"
        ) from None
