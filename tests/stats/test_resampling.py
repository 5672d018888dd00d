import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ffas_fast.batch.resampling import draw_random_half_sums, draw_resampled_sums
from ffas_fast.kernels.resampling import add_drawn_rows, add_random_half
from ffas_fast.reference.resampling import generate_splitmix64, sum_drawn_rows, sum_random_half

NUMBERS = st.integers(-1000, 1000)
STARTS = st.integers(0, 2**64 - 1)


def test_the_generator_is_splitmix64():
    assert next(generate_splitmix64(0)) == 0xE220A8397B1DCDAF


@given(
    st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=20),
    st.lists(st.tuples(st.integers(0, 30), STARTS), min_size=1, max_size=3),
)
def test_drawn_rows_equal_the_twin(rows, replications):
    draws, starts = zip(*replications, strict=True)
    sums = np.zeros((len(starts), 2))
    add_drawn_rows(np.array(rows, float), np.array(draws, np.int64), np.array(starts, np.uint64), sums)
    assert sums.tolist() == [sum_drawn_rows(rows, *replication) for replication in replications]


@given(st.lists(NUMBERS, max_size=10), st.integers(1, 30), st.lists(STARTS, min_size=1, max_size=3))
def test_random_half_equals_the_twin(values, repeats, starts):
    values = values * repeats
    sums = np.zeros(len(starts))
    add_random_half(np.array(values, float), np.array(starts, np.uint64), sums)
    assert sums.tolist() == [sum_random_half(values, start) for start in starts]


@pytest.mark.parametrize(("common", "rare"), [(0, 301), (900, 0), (900, 301)])
def test_sums_have_the_moments_that_theory_gives(common, rare):
    random = np.random.default_rng(0)
    values = np.append(random.integers(1, 4, common), random.normal(2, 1, rare))
    rows = np.stack([values, np.ones_like(values), -values], axis=1)
    sums = draw_resampled_sums(rows, 10_000, 0, 2)
    spread = values.std() * len(values) ** 0.5
    assert (sums[:, 1] == len(values)).all()
    assert (sums[:, 2] == -sums[:, 0]).all()
    assert sums[:, 0].mean() == pytest.approx(values.sum(), abs=0.04 * spread)
    assert sums[:, 0].std() == pytest.approx(spread, rel=0.03)

    halves = draw_random_half_sums(values, 10_000, 0, 2)
    spread = np.linalg.norm(values) / 2
    assert halves.mean() == pytest.approx(values.sum() / 2, abs=0.04 * spread)
    assert halves.std() == pytest.approx(spread, rel=0.03)
