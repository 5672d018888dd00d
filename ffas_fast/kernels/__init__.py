"""Numba kernels, which read and write preallocated arrays. The only package that imports Numba, and only to compile."""

from collections.abc import Callable

compile_listeners: list[Callable[[], None]] = []
"""Each is called before a kernel is compiled, which takes seconds."""
