"""Users' buffers that begin or end at a page that may not be read. An out-of-bounds load would kill the process."""

import sys

import pytest

from tests.runtime.test_embedding import run_program

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")

GUARD_PAGES = """
import ctypes, mmap
import numpy as np
import ffas_fast

def iter_guarded_copies(array):
    '''Copies of an array: one just after a protected page, and one just before another.'''
    inside = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    for offset in 0, inside - array.nbytes:
        memory = np.frombuffer(mmap.mmap(-1, inside + 2 * mmap.PAGESIZE), np.uint8)
        for page in 0, mmap.PAGESIZE + inside:
            address = ctypes.c_void_p(memory.ctypes.data + page)
            assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
        copy = memory[mmap.PAGESIZE + offset :][: array.nbytes].view(array.dtype).reshape(array.shape)
        copy[...] = array
        yield copy

def assert_same_result(function, *arrays):
    for copies in zip(*map(iter_guarded_copies, arrays)):
        np.testing.assert_array_equal(function(*copies), function(*arrays))
"""


def test_text_and_tokens():
    program = """
        import pyarrow as pa

        def to_arrow(data):
            offsets = pa.py_buffer(np.array([0, len(data)], np.int32))
            return pa.StringArray.from_buffers(1, offsets, pa.py_buffer(data))

        for size in range(1, 70):
            for letters in "ab c", "A, <b", "é中 ﬁ":
                texts = [(letters * 70)[start : start + size] for start in (0, 1)]
                assert_same_result(ffas_fast.cer, *(np.array([text + "x"]) for text in texts))
                utf8 = [np.frombuffer((text + "x").encode(), np.uint8) for text in texts]
                assert_same_result(lambda *pair: ffas_fast.wer(*map(to_arrow, pair)), *utf8)
            assert_same_result(ffas_fast.edit_distance, np.arange(size)[None], np.arange(size)[None] % 5)
        print("done")
    """
    assert run_program(GUARD_PAGES, program) == ["done"]


def test_signals():
    program = """
        for size in range(8000, 8018):
            pair = np.random.default_rng(size).uniform(-0.5, 0.5, (2, size))
            for dtype, scale in (np.int16, 2**15), (np.int32, 2**31), (np.float32, 1), (np.float64, 1):
                for function in ffas_fast.si_sdr, ffas_fast.sdr:
                    assert_same_result(function, *(scale * pair).astype(dtype))
                for function in ffas_fast.stoi, ffas_fast.wss:
                    assert_same_result(lambda *pair: function(*pair, 16_000), *(scale * pair).astype(dtype))
        print("done")
    """
    assert run_program(GUARD_PAGES, program) == ["done"]
