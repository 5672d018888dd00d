import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ffas_fast.audio.dnsmos_networks import compute_pooled_activations, prepare_filters
from ffas_fast.reference import dnsmos as dnsmos_reference


@settings(max_examples=25)
@given(
    frames=st.sampled_from([4, 8, 12, 28]),
    bins=st.sampled_from([2, 5, 23, 24, 25, 161]),
    channels=st.lists(st.sampled_from([32, 64, 128]), min_size=4, max_size=4),
    seed=st.integers(0, 99),
)
def test_the_kernel_agrees_with_its_reference_implementation(frames, bins, channels, seed):
    rng = np.random.default_rng(seed)
    shapes = zip(channels, [1, *channels], strict=False)
    weights = [rng.normal(0, (4 * inputs) ** -0.5, (outputs, inputs, 3, 3)) for outputs, inputs in shapes]
    biases = [rng.normal(size=outputs) for outputs in channels]
    spectra = rng.uniform(-12, 2, (frames, bins)).astype(np.float32)
    expected = dnsmos_reference.compute_pooled_activations(spectra, weights, biases)
    actual = compute_pooled_activations(spectra, prepare_filters(weights, biases))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=5e-5 * expected.max())
