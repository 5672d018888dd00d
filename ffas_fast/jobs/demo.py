"""The sample that comes with the package, scored as text and as audio."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from ffas_fast.jobs.evaluation.evaluate import evaluate
from ffas_fast.jobs.reports.report import Report
from ffas_fast.jobs.scoring.score import score
from ffas_fast.jobs.simulation.simulate import CONDITIONS, NEAR, SNR_RANGES
from ffas_fast.jobs.transcribe import Settings, transcribe

SAMPLE = Path(__file__).parent.parent / "sample"
METRICS = ("si_sdr", "stoi", "estoi")


class Transcripts(NamedTuple):
    report: Report
    origin: str


def score_transcripts(*, live: bool) -> Transcripts:
    """The FFAS report of the stored transcripts, or of new ones."""
    settings = Settings()
    if not live:
        return Transcripts(_score_directory(SAMPLE), f"stored output of {settings.model}")
    with tempfile.TemporaryDirectory() as directory:
        for name in CONDITIONS:
            totals = transcribe(SAMPLE / name, Path(directory, f"{name}.jsonl"), settings, progress=True)
        return Transcripts(_score_directory(Path(directory)), f"live output of {settings.model} on {totals.device}")


def score_audio() -> Report:
    """Each far-field condition against the dry speech."""
    return evaluate(SAMPLE / NEAR, {name: SAMPLE / name for name in SNR_RANGES}, metrics=METRICS)


def _score_directory(directory: Path) -> Report:
    return score(SAMPLE / "reference.tsv", {name: directory / f"{name}.jsonl" for name in CONDITIONS})
