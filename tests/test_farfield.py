import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.farfield import ffas, ffas_harmonic, robustness, smooth_speed_from_rtf

NAN, INF = float("nan"), float("inf")


@pytest.mark.filterwarnings("ignore:the WERs reach")
@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        (ffas, ([0.1, 0.3],), 0.8333333),
        (ffas, ([0.1, 0.3], [1, 3]), 0.8),
        (ffas, ([2.5],), 0.2857143),
        (ffas, ([0.0388, 0.0717, 0.1405, 0.2842],), 0.8819898),
        (ffas, (np.array([0.0]),), 1),
        (ffas, (np.array([0.1, 0.3]), np.array([30000, 20000], np.int16)), 1 / 1.18),
        (ffas, ([0.1, 0.3], [1e308, 1e308]), 0.8333333),
        (ffas, (pd.Series([0.1, 0.3], dtype=object),), 0.8333333),
        (ffas, ({"near": 0.1, "far": 0.3}.values(),), 0.8333333),
        (ffas_harmonic, ([1, 0.5], [1, 3]), 4 / 7),
        (robustness, (0.0388, 0.2842), 0.8089083),
        (robustness, (0.3, 0.1), 1.1818182),
        (smooth_speed_from_rtf, (20,), 0.9523810),
        (smooth_speed_from_rtf, (0,), 0),
        (smooth_speed_from_rtf, (np.int8(127),), 127 / 128),
    ],
)
def test_known_values(function, arguments, expected):
    result = function(*arguments)
    assert type(result) is float
    assert result == pytest.approx(expected, abs=5e-8)


@pytest.mark.parametrize("bad", [-0.1, NAN, INF])
def test_a_number_out_of_range_is_named(bad):
    for call, name in [
        (lambda: ffas([0.1, bad]), r"wers\[1\]"),
        (lambda: ffas([0.1, 0.2], [1, bad]), r"weights\[1\]"),
        (lambda: ffas_harmonic([0.1, bad]), r"values\[1\]"),
        (lambda: robustness(bad, 0.1), "wer_anechoic"),
        (lambda: robustness(0.1, bad), "wer_degraded"),
        (lambda: smooth_speed_from_rtf(bad), "rtf"),
    ]:
        with pytest.raises(InputError, match=f"{name} is {bad}"):
            call()


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (ffas, ([],), "empty"),
        (ffas_harmonic, ([],), "empty"),
        (ffas, ([0.1, 0.2], [0, 0]), "all zero"),
        (ffas, ([0.1, 0.2], [1]), "2 conditions"),
        (ffas_harmonic, ([0],), "above 0"),
        (ffas_harmonic, ([1.01],), "at most 1"),
        (robustness, ([0.1, 0.2], [0.1, 0.2, 0.3]), "shape"),
        (ffas, (pd.Series({"a": 0.1, "b": 0.3}), pd.Series({"b": 3, "a": 1})), "different orders"),
    ],
)
def test_bad_values(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)


@pytest.mark.parametrize("bad", [{0.1: 0.2}, {0.1, 0.2}, ["0.1"], "0.1", [0.1, None], [True], [1j]])
def test_bad_types(bad):
    with pytest.raises(InputTypeError, match="wers must be numbers"):
        ffas(bad)


def test_percentages_get_a_warning_and_the_formula():
    with pytest.warns(UserWarning, match="percentages"):
        assert ffas([3.88, 7.17]) == pytest.approx(1 / 6.525)
    for call in lambda: ffas([0.9, 12, 30]), lambda: ffas([0.4, 0.9, 25]), lambda: robustness(3.9, 8.4):
        with pytest.warns(UserWarning, match="percentages"):
            call()
    with warnings.catch_warnings(action="error"):
        ffas([0.5, 7.17])


def test_arrays_reduce_over_the_last_axis():
    assert ffas([[0.1, 0.3], [0, 0]], [1, 3]) == pytest.approx([0.8, 1])
    assert robustness(0.1, [0.1, 1.2]) == pytest.approx([1, 0.5])


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0.01, 100)), min_size=1, max_size=8))
def test_ffas_is_the_harmonic_mean_of_accuracies(pairs):
    wers, weights = np.array(pairs).T
    expected = sum(weights) / sum(weight / (1 / (1 + wer)) for wer, weight in pairs)
    assert ffas(wers, weights) == pytest.approx(expected)
    assert ffas_harmonic(1 / (1 + wers), weights) == pytest.approx(expected)
