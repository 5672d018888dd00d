"""The benchmark rows, by section of the docs."""

from benchmarks import (
    analysis_rows,
    audio_rows,
    benchmark_rows,
    compat_rows,
    process_rows,
    recognition_rows,
    spectral_rows,
    text_rows,
    torchmetrics_rows,
)

TABLE = {
    "Text": text_rows.ROWS,
    "Error analysis": analysis_rows.ROWS,
    "Spectral metrics": spectral_rows.ROWS,
    "Signals": audio_rows.ROWS + audio_rows.DNSMOS_ROWS,
    "Recognition": recognition_rows.ROWS + benchmark_rows.ROWS,
    "Drop-in replacements": compat_rows.ROWS + torchmetrics_rows.ROWS,
    "Whole processes": process_rows.ROWS,
}
