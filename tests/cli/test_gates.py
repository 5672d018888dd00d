import json
from pathlib import Path

import pytest

import ffas_fast
from tests.commands import run_ffas


@pytest.fixture(autouse=True)
def transcripts(tmp_path, monkeypatch):
    """WERs of 0, 5%, 5% and 25%."""
    monkeypatch.chdir(tmp_path)
    for name, wrong_rows in {"ref": (), "good": range(4), "equal": range(4, 8), "poor": range(20)}.items():
        rows = (f"u{row},a b c {'x' if row in wrong_rows else 'd'}\n" for row in range(20))
        Path(f"{name}.csv").write_text("id,text\n" + "".join(rows))


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("compare ref.csv good.csv equal.csv --require wer<=5% --fail-if-worse", 0, ""),
        ("compare ref.csv poor.csv good.csv --fail-if-worse", 0, ""),
        ("compare ref.csv good.csv poor.csv --fail-if-worse", 3, "poor is significantly worse than good"),
        ("compare ref.csv poor.csv good.csv --fail-if-worse --baseline good", 3, "25.00% against 5.00%"),
        ("compare ref.csv good.csv poor.csv --require WER<=0.3 --require wer<=0.1", 3, "poor has WER 25.00%"),
        ("score ref.csv good.csv poor.csv --require ffas>=0.9", 3, "FFAS 0.8696"),
        ("score ref.csv good.csv --require cer<=1%", 3, "good has CER 2.86%"),
        ("compare ref.csv good.csv --require wer<=5", 2, "write 5% or 0.05"),
        ("compare ref.csv good.csv --require stoi>=0.9", 2, "metrics are wer"),
        ("compare ref.csv good.csv --fail-if-worse", 2, "--fail-if-worse needs a baseline"),
    ],
)
def test_a_gate_sets_the_status_and_the_report_is_saved(arguments, status, message):
    result = run_ffas(f"{arguments} --out out")
    assert (result.exit_code, message in result.stderr) == (status, True), result.output
    [saved] = Path("out").glob("*.json")
    assert json.loads(saved.read_text()).get("gates", {}).get("passed") == {0: True, 2: None, 3: False}[status]


def test_a_malformed_requirement_stops_before_any_work():
    result = run_ffas("compare absent.csv good.csv --require wer")
    assert (result.exit_code, "--require is 'wer'" in result.stderr) == (2, True)


def test_a_ranking_takes_its_first_model_as_the_baseline():
    for name in "good", "poor":
        run_ffas(f"score ref.csv near={name}.csv --out {name}")
    assert run_ffas("leaderboard poor good --fail-if-worse --require wer<=25%").exit_code == 0
    assert run_ffas("leaderboard good poor --fail-if-worse").exit_code == 3


def test_a_gate_that_could_not_fail_does_not_pass_a_worse_system():
    reference, worse = ["a b c d"] * 30, ["a x y z"] * 30
    report = ffas_fast.compare(reference, {"old": reference, "new": worse}, groups=["g1", "g2", "g3"] * 10)
    with pytest.raises(ffas_fast.InputError, match="3 resampling units are too few"):
        report.check_gates(fail_if_worse=True)
    assert not ffas_fast.compare(
        reference, {"old": worse, "new": reference}, groups=["g1", "g2", "g3"] * 10
    ).check_gates(fail_if_worse=True)
