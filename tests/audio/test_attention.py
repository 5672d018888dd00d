import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ffas_fast.asr.attention import compute_attention
from ffas_fast.reference.attention import attend


@settings(max_examples=60)
@given(st.integers(1, 90), st.integers(1, 3), st.sampled_from([1, 5, 8, 64]), st.sampled_from([0.1, 1, 5]))
def test_the_kernel_equals_the_reference_on_any_thread_count(length, head_count, head_size, scale):
    qkv = np.random.default_rng(length).normal(0, scale, (2, length, 3, head_count, head_size)).astype(np.float32)
    actual = compute_attention(qkv, 1)
    assert np.array_equal(compute_attention(qkv, 5), actual)
    for sequence, head in np.ndindex(2, head_count):
        expected = attend(*qkv[sequence, :, :, head].swapaxes(0, 1).astype(np.float64))
        np.testing.assert_allclose(actual[sequence, :, head], expected, rtol=0, atol=1e-6 * scale * (1 + 2 * scale**2))


def test_a_key_that_is_not_finite_reaches_its_own_head_only():
    qkv = np.ones((1, 9, 3, 2, 4), np.float32)
    qkv[0, 4, 1, 1, 0] = np.nan
    assert np.isnan(compute_attention(qkv, 1)).all(axis=(0, 1, 3)).tolist() == [False, True]
