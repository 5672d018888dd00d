import numpy as np
import pytest

from ffas_fast import compare, evaluate, leaderboard, score
from ffas_fast.jobs.reports.latex import escape_latex
from tests.jobs.report_pages import compile_latex, needs_latex

REFERENCE = ["a b c d e"] * 30
POOR, GOOD, CLOSE = (["a b c d x"] * count + REFERENCE[count:] for count in (30, 3, 29))
CLEAN, NOISE = np.random.default_rng(0).normal(size=(2, 20, 800))
NAMES = [
    "[1] *a",
    "".join(map(chr, range(32, 127))),
    "".join(map(chr, range(0xA0, 0x180))),
    "远场 模型",
    "Модель α=0.5 نموذج मॉडल 🙂",
    "\x1b\n\u202e\udcff ^^M",
    "organisation/" + "averylongname" * 8,
]


def parse_rows(report):
    table = report.to_latex().partition("\\toprule\n")[2].partition("\n\\bottomrule")[0]
    header, _, *lines = table.splitlines()
    return header, {line.split()[0]: line.split(" & ")[1:] for line in lines}


def test_arrows_bold_and_daggers():
    report = compare(REFERENCE, {"poor": POOR, "good": GOOD, "close": CLOSE})
    header, cells = parse_rows(report)
    assert r"WER\,\ensuremath{\downarrow}" in header
    assert [cells[name][0] for name in ("poor", "close")] == [r"20.00\%", r"19.33\%"]
    assert cells["good"][0] == r"\textbf{2.00\%}\rlap{\textsuperscript{\ensuremath{\dagger}}}"
    assert "Differs significantly from poor" in report.to_latex()


def test_each_audio_metric_has_its_own_direction_and_best():
    header, cells = parse_rows(
        evaluate(CLEAN, {"quiet": 0.1 * CLEAN + 0.001 * NOISE, "loud": CLEAN + 0.1 * NOISE}, metrics="si_sdr,l2")
    )
    assert header == r"System & SI-SDR\,\ensuremath{\uparrow} & L2\,\ensuremath{\downarrow} \\"
    assert [["textbf" in cell for cell in row] for row in cells.values()] == [[True, False], [False, True]]


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("Müller_2", r"M\"{u}ller\_2"),
        ("a--b", r"a-\kern0pt-b"),
        ("β=1", r"\ensuremath{\beta}=1"),
        ("远场 1", r"\ffasunicode{远场}{[U+8FDC U+573A]} 1"),
    ],
)
def test_text_is_escaped(text, latex):
    assert escape_latex(text) == latex


@needs_latex
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_every_report_compiles_with_any_names(tmp_path, packages):
    texts = dict.fromkeys(NAMES, GOOD) | {NAMES[0]: POOR}
    signals = {name: CLEAN + 2.0**index * NOISE for index, name in enumerate(reversed(NAMES))}
    reports = [
        score(REFERENCE, texts),
        compare(REFERENCE, texts, baseline=NAMES[4], keywords=["e"]),
        evaluate(CLEAN, signals | {"mute": 0 * CLEAN}, metrics="signal_ratios"),
        leaderboard({name: score(REFERENCE, {NAMES[3]: text, NAMES[6]: POOR}) for name, text in texts.items()}),
    ]
    log = compile_latex(tmp_path, [report.to_latex() for report in reports], rf"\usepackage{{{packages}}}")
    assert f"({len(reports)} pages" in log
    assert "Missing character" not in log
    if "graphicx" in packages:
        assert "Overfull \\hbox" not in log
