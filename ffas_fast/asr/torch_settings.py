"""torch's process-wide settings, changed while a model runs and then restored exactly."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import wraps
from threading import Lock

import torch

# A precision of "none" is inherited from the level above. torch's public attributes do not reach every level.
_INHERITED_FROM = [("generic", "all"), ("cuda", "all"), ("mkldnn", "all")]
_OPERATIONS = [("cuda", "matmul"), ("mkldnn", "matmul"), ("mkldnn", "conv")]


def share_across_threads(change: Callable[[], Iterator[None]]) -> Callable[[], AbstractContextManager[None]]:
    """Like `contextmanager`, but the first thread to enter makes the change and the last to leave undoes it."""
    lock, undo, users = Lock(), ExitStack(), 0

    @contextmanager
    @wraps(change)
    def shared() -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                undo.enter_context(contextmanager(change)())
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    undo.close()

    return shared


def suspend_default_device() -> AbstractContextManager[object]:
    """Suspend this thread's `torch.set_default_device`. Doing so slows every operation, so only if it is set."""
    return nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu")


@share_across_threads
def enforce_float32() -> Iterator[None]:
    """Suspend TF32 and bfloat16 shortcuts in float32 operations, if the program has turned them on."""
    get, set_ = torch._C._get_fp32_precision_getter, torch._C._set_fp32_precision_setter
    if all(get(*operation) in ("none", "ieee") for operation in _OPERATIONS):
        yield
        return
    # Reading gives the inherited value. Clearing the levels from the top shows what each one holds itself.
    own = {}
    for level in _INHERITED_FROM + _OPERATIONS:
        own[level] = get(*level)
        set_(*level, "none")
    # torch keeps an older switch beside these and raises where they disagree, so move them together.
    older = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(older)
        for level, precision in own.items():
            set_(*level, precision)


@share_across_threads
def disable_cudnn() -> Iterator[None]:
    """cuDNN plans for each new clip length, which takes longer than the work, and convolves float32 as TF32."""
    convolutions, attention = torch.backends.cudnn.enabled, torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cudnn.enabled = False
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = convolutions
        torch.backends.cuda.enable_cudnn_sdp(attention)
