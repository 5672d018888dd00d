import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.stats import Bootstrap, Estimate, _compute_t_quantile, holm

INF, NAN = math.inf, math.nan
TRIALS = 400


def simulate_corpus(random, speakers, per_speaker):
    """Three systems with a true rate of 0.1, each with its own luck on each speaker."""
    groups = np.repeat(np.arange(speakers), per_speaker)
    lengths = random.integers(5, 30, len(groups))
    edits = {name: random.binomial(lengths, random.beta(4, 36, speakers)[groups]) for name in "abc"}
    return edits, lengths, groups


def covers(estimate, true_value):
    return estimate.interval[0] <= true_value <= estimate.interval[1]


@pytest.mark.parametrize(("speakers", "per_speaker"), [(3, 20), (10, 10), (150, 1)])
def test_coverage_and_false_positives_of_rates(speakers, per_speaker):
    random = np.random.default_rng(1)
    covered, differences_covered, alarms, any_alarm = [], [], [], []
    for seed in range(TRIALS):
        edits, lengths, groups = simulate_corpus(random, speakers, per_speaker)
        bootstrap = Bootstrap(groups=groups if per_speaker > 1 else None, replications=600, seed=seed)
        covered.append(covers(bootstrap.rate(edits["a"], lengths), 0.1))
        differences = bootstrap.compare_rates(edits, lengths)
        differences_covered.append(covers(differences[0], 0))
        alarms.append(differences[0].p_value <= 0.05)
        any_alarm.append(min(difference.p_adjusted for difference in differences) <= 0.05)
    # Three standard errors of a share near 0.05 in 400 trials are 0.033.
    assert np.mean(covered) == pytest.approx(0.95, abs=0.033)
    assert np.mean(differences_covered) == pytest.approx(0.95, abs=0.033)
    assert np.mean(alarms) < 0.083
    assert np.mean(any_alarm) < 0.083


def test_coverage_and_false_positives_of_means():
    random = np.random.default_rng(2)
    covered, alarms = [], []
    for seed in range(TRIALS):
        a, b = random.normal(10, 3, 25) + random.normal(0, 1, (2, 25))
        a[:3] = NAN
        bootstrap = Bootstrap(replications=600, seed=seed)
        covered.append(covers(bootstrap.mean(a), 10))
        alarms.append(bootstrap.compare_means({"a": a, "b": b})[0].p_value <= 0.05)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.033)
    assert np.mean(alarms) == pytest.approx(0.05, abs=0.033)


def test_agrees_with_students_t_on_normal_data():
    a, b = np.random.default_rng(3).normal([[0], [0.2]], 1, (2, 200))
    [difference] = Bootstrap().compare_means({"a": a, "b": b})
    expected = scipy.stats.ttest_rel(b, a)
    assert difference.value == pytest.approx((b - a).mean())
    assert difference.interval == pytest.approx(tuple(expected.confidence_interval()), abs=0.01)
    assert difference.p_value == pytest.approx(expected.pvalue, abs=0.015)


@pytest.mark.parametrize("freedom", [1, 2, 3, 10, 39, 1000, 10**6, 10**12])
def test_students_quantile_is_scipys(freedom):
    for probability in 0.75, 0.975, 0.995, 0.9995:
        assert _compute_t_quantile(freedom, probability) == pytest.approx(
            scipy.stats.t.ppf(probability, freedom), rel=1e-5
        )


def test_few_units_give_the_exact_permutation_p():
    a, b = np.random.default_rng(4).integers(0, 9, (2, 10)) / 10
    expected = scipy.stats.permutation_test((b - a,), np.sum, permutation_type="samples")
    assert Bootstrap().compare_means({"a": a, "b": b})[0].p_value == pytest.approx(expected.pvalue)


def test_groups_widen_the_interval_when_speakers_differ():
    edits, lengths, groups = simulate_corpus(np.random.default_rng(5), 10, 200)
    by_item, by_speaker = (Bootstrap(groups=g).rate(edits["a"], lengths) for g in (None, groups))
    assert by_item.value == by_speaker.value == edits["a"].sum() / lengths.sum()
    assert np.ptp(by_speaker.interval) > 4 * np.ptp(by_item.interval)
    assert (by_speaker.n, by_speaker.units) == (2000, 10)


def test_conditions_are_resampled_jointly():
    edits, lengths, _ = simulate_corpus(np.random.default_rng(6), 300, 1)
    bootstrap = Bootstrap()
    conditions = {"near": edits["a"], "mid": edits["b"], "far": 2 * edits["a"]}
    assert bootstrap.joint(lambda r: r[:, 2] / r[:, 0], conditions, lengths) == Estimate(2, None, 300, 300)
    joint = bootstrap.joint(lambda r: r[:, 1] - r[:, 0], conditions, lengths)
    paired = bootstrap.compare_rates(conditions, lengths)[0]
    assert joint.value == pytest.approx(paired.value)
    assert joint.interval == pytest.approx(paired.interval, abs=0.001)


def test_more_conditions_than_an_array_has_axes():
    noisy, lengths = {"noisy": [0, 1, 2, 0, 3]}, [4] * 5
    many = {f"clean {index}": [0] * 5 for index in range(70)} | noisy
    alone, together = (Bootstrap().joint(lambda rates: rates[:, -1], edits, lengths) for edits in (noisy, many))
    assert together == alone


@pytest.mark.parametrize("grouped", [False, True])
def test_order_threads_and_label_names_change_nothing(grouped):
    random = np.random.default_rng(7)
    edits, lengths, groups = simulate_corpus(random, 40, 30)
    scores = {name: np.where(random.random(1200) < 0.3, 0.1, random.normal(size=1200)) for name in "ab"}

    def compute_results(order, labels, threads, seed=0):
        bootstrap = Bootstrap(groups=labels[order] if grouped else None, threads=threads, seed=seed)
        counts, values = ({name: column[order] for name, column in item.items()} for item in (edits, scores))
        return [
            bootstrap.rate(counts["a"], lengths[order]),
            bootstrap.mean(values["a"]),
            bootstrap.joint(lambda rates: rates.max(axis=1), counts, lengths[order]),
            bootstrap.compare_rates(counts, lengths[order]),
            bootstrap.compare_means(values),
        ]

    state = np.random.get_state()[1].copy()  # noqa: NPY002
    expected = compute_results(np.arange(1200), groups, 1)
    assert compute_results(random.permutation(1200), (99 - groups).astype(str), 3) == expected
    assert compute_results(np.arange(1200), groups, 1, seed=1)[1] != expected[1]
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_pairs_baseline_and_correction():
    edits, lengths, _ = simulate_corpus(np.random.default_rng(8), 100, 1)
    every = Bootstrap().compare_rates(edits, lengths)
    assert [(item.system, item.baseline) for item in every] == [("b", "a"), ("c", "a"), ("c", "b")]
    assert [item.p_adjusted for item in every] == holm([item.p_value for item in every]).tolist()
    against = Bootstrap().compare_rates(edits, lengths, baseline="b")
    assert [(item.system, item.baseline) for item in against] == [("a", "b"), ("c", "b")]
    assert (against[0].value, against[0].p_value) == (-every[0].value, every[0].p_value)
    assert against[1].interval == every[2].interval
    assert Bootstrap().compare_rates({"a": edits["a"]}, lengths) == []
    assert holm([0.6, 0.01, 0.7]).tolist() == [1, 0.03, 1]


@pytest.mark.parametrize(("item_count", "scale"), [(9, 1), (9, 0.1), (200, 1), (200, 0.1)])
def test_shared_draws_agree_with_separate_ones_in_any_order(item_count, scale):
    values = scale * np.random.default_rng(10).poisson(np.linspace(2, 3, 7)[:, None], (7, item_count))
    columns = dict(zip("abcdefg", values, strict=True))
    differences = Bootstrap().compare_means(columns)
    assert differences == Bootstrap().compare_means({name: column[::-1] for name, column in columns.items()})
    for shared in differences:
        [separate] = Bootstrap().compare_means({name: columns[name] for name in (shared.baseline, shared.system)})
        assert shared.value == pytest.approx(separate.value)
        # Resampled means lie on a lattice, so other draws can move a bound by one step, which t widens by up to 1.25.
        tolerance = max(0.06 * np.ptp(separate.interval), 1.25 * scale / item_count)
        assert shared.interval == pytest.approx(separate.interval, abs=tolerance)
        assert shared.p_value == pytest.approx(separate.p_value, abs=0 if item_count == 9 else 0.025)


def test_one_unit_gives_no_interval_and_no_evidence():
    assert Bootstrap().mean([3, NAN]) == Estimate(3, None, 1, 1)
    bootstrap = Bootstrap(groups=["x"] * 3)
    assert bootstrap.rate([1, 2, 0], [4, 4, 4]) == Estimate(0.25, None, 3, 1)
    [difference] = bootstrap.compare_rates({"a": [1, 2, 0], "b": [4, 4, 4]}, [4, 4, 4])
    assert (difference.interval, difference.p_value) == (None, 1)


def test_units_that_all_agree_give_no_false_certainty():
    assert Bootstrap().mean([0.1] * 7).interval is None
    assert Bootstrap().rate([0] * 100, [9] * 100).interval == pytest.approx((0, 0.0362167), abs=1e-7)
    [same] = Bootstrap().compare_rates({"a": [1, 2, 3], "b": [1, 2, 3]}, [5, 5, 5])
    assert (same.value, same.interval, same.p_value) == (0, None, 1)


@pytest.mark.parametrize(
    ("count", "length", "speakers"), [(100, 12, None), (8, 5, None), (11, 8000, None), (400, 20, 40)]
)
def test_more_errors_never_lower_the_upper_limit(count, length, speakers):
    bootstrap = Bootstrap(groups=speakers and np.arange(count) % speakers)
    limits = [bootstrap.rate(np.arange(count) < wrong, [length] * count).interval[1] for wrong in range(7)]
    assert limits == sorted(limits)


def test_a_perfect_system_on_long_recordings_has_a_narrow_interval():
    assert Bootstrap().rate([0] * 11, [8000] * 11).interval[1] < 0.002


def test_series_in_different_orders_are_refused():
    counts = pd.Series([1, 2, 3])
    for call in (
        lambda: Bootstrap().rate(counts, counts[::-1]),
        lambda: Bootstrap().compare_means({"a": counts, "b": counts[::-1]}),
        lambda: Bootstrap(groups=counts).mean(counts[::-1]),
    ):
        with pytest.raises(InputError, match="different orders"):
            call()


def test_p_is_never_zero():
    [difference] = Bootstrap().compare_rates({"a": [0] * 500, "b": [3] * 500}, [5] * 500)
    assert difference.p_value == 1 / 10_001


def test_empty_references():
    assert Bootstrap().rate([0, 0], [0, 0]) == Estimate(0, None, 2, 2)
    low, high = Bootstrap().rate([1, 0, 2], [0, 3, 5]).interval
    assert 0 <= low < 3 / 8 < high < INF


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("groups", [None, [0, 0, 1, 2]])
def test_infinite_and_failed_scores(groups):
    bootstrap = Bootstrap(groups=groups)
    infinite = bootstrap.mean([1, INF, 2, NAN])
    assert (infinite.value, infinite.interval, infinite.n) == (INF, None, 3)
    for undefined in bootstrap.mean([NAN] * 4), bootstrap.mean([INF, -INF, 1, 2]):
        assert math.isnan(undefined.value)
        assert undefined.interval is None
    [tied] = bootstrap.compare_means({"a": [INF, 1, 2, NAN], "b": [INF, 2, 4, 9]})
    assert (tied.value, tied.n, tied.p_value) == (1, 3, 0.5)
    [perfect] = bootstrap.compare_means({"a": [1, 2, 3, 4], "b": [INF] * 4})
    assert (perfect.value, perfect.interval, perfect.p_value) == (INF, None, 2 / 2**perfect.units)
    [disjoint] = bootstrap.compare_means({"a": [1, 2, NAN, NAN], "b": [NAN, NAN, 3, 4]})
    assert (disjoint.n, disjoint.interval, disjoint.p_value) == (0, None, 1)


def test_a_million_utterances():
    random = np.random.default_rng(9)
    lengths = random.integers(5, 10, 1_000_000)
    low, high = Bootstrap().rate(random.binomial(lengths, 0.1), lengths).interval
    assert high - low == pytest.approx(2 * 1.96 * math.sqrt(0.09 / lengths.sum()), rel=0.04)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Bootstrap(confidence=95), InputError, "confidence"),
        (lambda: Bootstrap(confidence=0.05), InputError, "confidence"),
        (lambda: Bootstrap(replications=10), InputError, "from 100 to"),
        (lambda: Bootstrap(seed=None), InputError, "seed"),
        (lambda: Bootstrap(groups="abc"), InputTypeError, "groups"),
        (lambda: Bootstrap(groups=[[1], [2]]), InputTypeError, "groups"),
        (lambda: Bootstrap(groups=pd.DataFrame({"a": [1]})), InputTypeError, "groups"),
        (lambda: Bootstrap(groups=["a", None]), InputError, r"groups\[1\]"),
        (lambda: Bootstrap(groups=np.array([1, NAN])), InputError, r"groups\[1\]"),
        (lambda: Bootstrap(groups=["a", pd.NA]), InputError, r"groups\[1\]"),
        (lambda: Bootstrap(groups=[1, 2]).mean([1, 2, 3]), InputError, "2 labels.*3 items"),
        (lambda: Bootstrap().mean([]), InputError, "values"),
        (lambda: Bootstrap().mean(["1"]), InputTypeError, "values"),
        (lambda: Bootstrap().rate([0.5], [2]), InputError, r"edits\[0\].*whole"),
        (lambda: Bootstrap().rate([1, NAN], [2, 2]), InputError, r"edits\[1\]"),
        (lambda: Bootstrap().rate([1], [-2]), InputError, r"lengths\[0\]"),
        (lambda: Bootstrap().rate([1], [2, 3]), InputError, "lengths has 2 items"),
        (lambda: Bootstrap().rate([1], [0]), InputError, "undefined"),
        (lambda: Bootstrap().compare_means([[1], [2]]), InputTypeError, "names"),
        (lambda: Bootstrap().compare_means({"a": [1], "b": [1, 2]}), InputError, r"values\['b'\]"),
        (lambda: Bootstrap().compare_means({"a": [1]}, baseline="z"), InputError, "baseline"),
        (lambda: Bootstrap().joint(np.mean, {"a": [1]}, [2]), InputTypeError, "result of function"),
        (lambda: holm([0.1, NAN]), InputError, r"p_values\[1\]"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_importing_loads_neither_numba_nor_scipy():
    script = "import sys, ffas_fast.stats; assert not {'numba', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
