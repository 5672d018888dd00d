"""Reading saved reports as a browser or LaTeX would."""

import shutil
import subprocess
from html.parser import HTMLParser

import pytest

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


class Page(HTMLParser):
    def __init__(self, report):
        super().__init__()
        self.elements, self._texts = [], []
        self.feed(report.to_html())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if data.strip():
            self._texts.append((len(self.elements) - 1, data))

    def texts(self, kind, inside=None):
        """Those of the elements of one class, which may have to be the first child of an element of another."""
        classes = [attributes.get("class") for _, attributes in self.elements]
        return [text for at, text in self._texts if classes[at] == kind and inside in (None, classes[at - 1])]

    def sources(self, tag):
        return [attributes["src"] for name, attributes in self.elements if name == tag]

    @property
    def verdict(self):
        [verdict] = self.texts("verdict")
        return verdict

    @property
    def best(self):
        return self.texts("name", inside="row best")


def compile_latex(directory, tables, preamble=r"\usepackage{booktabs,graphicx}"):
    """pdflatex's log, once it has set each table on a page of a paper."""
    for index, table in enumerate(tables):
        (directory / f"table{index}.tex").write_text(table, "utf-8")
    pages = (
        rf"\begin{{table}}\caption{{Results}}\input{{table{n}}}\end{{table}}\clearpage" for n in range(len(tables))
    )
    (directory / "paper.tex").write_text(
        rf"\documentclass{{article}}{preamble}\begin{{document}}{''.join(pages)}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    run = subprocess.run(command, cwd=directory, capture_output=True, check=False)
    log = (directory / "paper.log").read_text("latin-1")
    assert run.returncode == 0, log[-2000:]
    return log
