import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ffas_fast import leaderboard, score
from ffas_fast.errors import FfasError
from tests.commands import run_ffas

FFASR = """Model,Avg WER (%),Near Field Speech,High SNR,Mid SNR,Low SNR,RTFx,Params (B)
fast,25,10,20,30,40,900,NA
best,13.38,3.88,7.17,14.05,28.42,50,2
beaten,30,15,25,35,45,800,1
untimed,20,20,20,20,20,NA,1
partial,NA,1,NA,1,1,5000,1
"""


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("board") / "table.csv"

    def write(text):
        path.write_text(text, "utf-8")
        return path

    return write


def test_the_ffasr_table(table):
    report = leaderboard(table(FFASR))
    assert report["name"].tolist() == ["best", "untimed", "fast", "beaten"]
    assert report["pareto"].tolist() == [True, False, True, False]
    assert report["ffas"][0] == pytest.approx(0.8819898, abs=5e-8)
    assert report.failures == [{"name": "partial", "reason": "no WER for High SNR"}]


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("model,near (%),far (%)\nm,0.5,30", None),
        ("model,near,far\nm,0.5%,30 %", None),
        ("model,near,far\nm,0.5%,30", None),
        ("model,Near WER %,WER far %\nm,0.5,30\nAverage,1,1\nMedian,1,1", None),
        ("Results\n\nfar;System;near\n30,0%;m;0,5%\n;;\n", None),
        (",near,far\nm,0.5,30", "percent"),
        ("model,near %,far %\n,pct,pct\nm,0.5,30", None),
        ("model,near,far\nm,0.005,0.3", "fraction"),
    ],
)
def test_units_and_formats(table, text, unit):
    [model] = leaderboard(table(text), conditions=["near", "far"], unit=unit, weights=[1, 3]).summary["models"]
    assert (model["name"], model["ffas"]) == ("m", pytest.approx(1 / (1 + 0.905 / 4)))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("model,near,far\nm,5,30", {}, 'unit="percent"'),
        ("model,near,far\nm,0.05,0.3", {}, 'unit="percent"'),
        ("model,near,far,CPU %\nm,0.05,0.3,80", {}, 'unit="percent"'),
        ("model,near,far,Avg WER %\nm,0.05,0.3,17.5", {}, 'unit="percent"'),
        ("model,near,far,Avg WER %\nm,0.05,1.3,67.5", {}, 'unit="percent"'),
        ("model,near,far,Mean CPU %\nm,5,30,80", {}, 'unit="percent"'),
        ("model,near,far,WER reduction %\nm,1.1,1.3,12", {}, 'unit="percent"'),
        ("model,near,far\nm,5%,0.3", {}, "line 2: 'far'.*unit="),
        ("model,near,far\nm,5%,30%", {"unit": "fraction"}, "marks its WERs"),
        ("model,near,far\nm,5%,x", {}, "line 2: 'far' is 'x'"),
        ("model,near,far\nm,5%,-1", {}, "negative"),
        ("model,near,far,rtfx\nm,5%,6%,-1", {}, "above 0"),
        ("model,near,far\nm,5%,6%\nm,5%,6%", {}, "name of its own"),
        ("model,near,far\nm,5%,NA", {}, "no model has"),
        ("model,near,far\n", {}, "no models"),
        ("model,near,far\nTotal,5%,6%", {}, "no models"),
        ("near,far\n5%,6%", {}, "is the model"),
        ("model,near\nm,5%", {}, "no column 'far'"),
        ("model,near\nm,5%", {"conditions": None}, "`conditions`"),
        ("model,near\nm,5%", {"conditions": ["near", "Near"]}, "twice"),
        ("", {}, "is empty"),
    ],
)
def test_bad_tables(table, text, options, message):
    with pytest.raises(FfasError, match=message):
        leaderboard(table(text), **{"conditions": ["near", "far"], **options})


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(1, 4)), min_size=1, max_size=8))
def test_ranks_and_the_front_follow_their_definitions(table, rows):
    text = "model,a%,b%,rtfx\n" + "".join(f"{name},{a}0,{b}0,{x}\n" for name, (a, b, x) in enumerate(rows))
    points = [(a + b, speed) for a, b, speed in rows]
    for model in leaderboard(table(text), conditions=["a", "b"]).summary["models"]:
        wer, speed = points[int(model["name"])]
        assert model["rank"] == 1 + sum(other < wer for other, _ in points)
        assert model["pareto"] != any(w <= wer and s >= speed and (w, s) != (wer, speed) for w, s in points)


def test_results_of_score(tmp_path):
    def score_model(far, seconds, **options):
        for name, text, time in ("near", "a b", 1), ("far", far, seconds):
            rows = [{"id": n, "pred_text": t, "duration": 6, "time": time} for n, t in enumerate([text, "c"])]
            (tmp_path / f"{name}.json").write_text(json.dumps(rows))
        return score({0: "a b", 1: "c"}, {name: tmp_path / f"{name}.json" for name in ("near", "far")}, **options)

    slow, quick = score_model("a x", 5, weights=[1, 3]), score_model("x x", 2, weights=[1, 3])
    quick.save(tmp_path / "quick")
    report = leaderboard({"quick": tmp_path / "quick", "slow": slow})
    assert report["ffas"].tolist() == [slow.ffas, quick.ffas]
    assert report["rtfx"].tolist() == [2, 4]
    far = report.summary["models"][0]["conditions"]["far"]
    assert far["interval"] == slow.summary["conditions"]["far"]["interval"]
    assert leaderboard({"slow": slow}, conditions=["far"])["rtfx"].tolist() == [1.2]
    for other, message in [
        (score_model("a", 1), "different weights"),
        (score_model("a", 1, normalize="basic"), "normalize:basic"),
        (score(["a"], ["a"]), "utterances:1"),
        (score(["a b", "c"], {"near": ["a", "c"]}), "no condition 'far'"),
        (tmp_path / "far.json", "not a result"),
    ]:
        with pytest.raises(FfasError, match=message):
            leaderboard({"slow": slow, "other": other})


def test_names_stay_text_in_the_plots(table):
    name = r"_a $\bad{$"
    report = leaderboard(table(f"model,{name}%,rtfx\n{name},5,10\nb,9,1"), conditions=[name])
    bars, front = report.plot_conditions(), report.plot_front()
    bars.draw_without_rendering()  # mathtext would raise here
    assert [text.get_text() for text in bars.legends[0].get_texts()] == [name, "b"]
    assert [bar.get_height() for bar in bars.axes[0].patches] == [5, 9]
    assert any(name in text.get_text() for text in front.legends[0].get_texts())


def test_the_commands(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run_ffas("leaderboard", table(FFASR), "--conditions", "low snr, Mid SNR", "--json", "--out", "board")
    assert (result.exit_code, json.loads(result.stdout)["models"][0]["name"]) == (0, "partial")
    assert len(list(tmp_path.glob("board/wer-*.p[dn][fg]"))) == 4
    assert run_ffas("leaderboard", table(FFASR)).exit_code == 1
    for name, text in {"ref": "my note book", "old": "a note book", "new": "my notebook"}.items():
        (tmp_path / f"{name}.txt").write_text(f"utt_1 {text}\nutt_2 ok then\n")
        run_ffas("score", "ref.txt", f"near={name}.txt", "--out", name)
    assert run_ffas("leaderboard", "new", "old/ffas-score.json").stdout.splitlines()[3].split()[:2] == ["2", "new"]
    result = run_ffas("compare", "ref.txt", "old.txt", "new.txt", "--merge-compounds", "--json")
    assert [row["wer"] for row in json.loads(result.stdout)["systems"].values()] == [0.2, 0]
    assert "\x1b" not in run_ffas("compare", "ref.txt", "old.txt").stdout


def test_the_speed_plot_counts_the_models_it_leaves_out(table):
    report = leaderboard(table("model,near%,rtfx\na,5,10\nb,9,\nc,7,20"), conditions=["near"])
    assert "1 of 3 models" in report.plot_front().axes[0].get_title("left")
