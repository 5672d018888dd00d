"""The source separation scores of `mir_eval`: `from ffas_fast.compat import mir_eval`."""

from ffas_fast.compat.mir_eval import separation

__all__ = ["separation"]
