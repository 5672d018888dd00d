import csv
import json

import numpy as np
import pytest

from ffas_fast.errors import InputError
from ffas_fast.jobs.reports.render import ReportTable
from ffas_fast.jobs.reports.report import Report

NAME = "=<b>[a](b)|\\x_&%\x1b[2J\n\u202e\ud800"


class Example(Report):
    job = "example"

    def _build_tables(self):
        return [ReportTable.from_rows(["Name", "Value"], [[NAME, "1"]], (NAME,))]

    def _build_item_columns(self):
        return {"name": np.array([NAME, " @a", "b"], object), "value": np.array([-1, np.nan, np.inf])}


@pytest.fixture
def report():
    return Example({"values": np.array([np.nan, -np.inf, 1])}, {"mark": "|\n"}, [{"id": NAME, "reason": "mute"}])


def test_the_summary_is_strict_json(report):
    summary = json.loads(report.to_json(), parse_constant=pytest.fail)
    assert summary["values"] == [None, "-Infinity", 1]
    assert summary["failures"] == [{"id": NAME, "reason": "mute"}]
    assert summary["signature"].endswith('|job:example|mark:"|\\n"')


def test_text_is_inert_in_every_form(report):
    for page in (str(report), report._repr_html_(), report.to_markdown(), report.to_latex()):
        assert page.replace("\n", "").isprintable()
        assert "mute" in page
    assert "<b>" not in report._repr_html_()
    assert r"=\<b\>\[a\](b)\|\\x\_\&%" in report.to_markdown()
    assert r"\textbackslash{}x\_\&\%" in report.to_latex()


def test_saved_cells_are_not_formulas(report, tmp_path):
    report.save(tmp_path / "new")
    assert {path.suffix for path in (tmp_path / "new").glob("ffas-*")} == {".csv", ".html", ".json", ".md", ".tex"}
    with (tmp_path / "new/ffas-example.csv").open(encoding="utf-8", newline="") as file:
        _, first, *rest = csv.reader(file)
    assert (first[0][:2], first[1], rest) == ("'=", "-1.0", [["' @a", ""], ["b", "inf"]])


def test_a_directory_that_cannot_be_made(report, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot write"):
        report.save(tmp_path / "file/out")


def test_wide_characters_line_up():
    assert ReportTable.from_rows(["a", "b"], [["远场", "1"]]).to_text() == "a     b\n----  -\n远场  1"
