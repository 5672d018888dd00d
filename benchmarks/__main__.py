"""Run the benchmarks and rewrite the tables in docs/performance.md, and the chart.

Arguments go to pytest, as in `python -m benchmarks -k STOI`. A partial run only prints its rows.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from benchmarks import chart, limits, scale
from benchmarks.inputs import DATA
from benchmarks.table import TABLE

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/performance.md"


def run_benchmarks(arguments):
    """The median seconds of each contender, by work, and the machine."""
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "results.json")
        options = ["-q", "--benchmark-quiet", f"--benchmark-json={output}", *arguments]
        status = subprocess.run(
            [sys.executable, "-m", "pytest", "benchmarks/test_speed.py", *options], cwd=ROOT, check=False
        )
        results = json.loads((output.exists() and output.read_text()) or sys.exit(status.returncode))
    seconds = defaultdict(dict)
    for run in results["benchmarks"]:
        seconds[run["params"]["work"]][run["params"]["contender"]] = run["stats"]["median"]
    return seconds, results, status.returncode


def format_duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


class Speedup(NamedTuple):
    """Our seconds, and the fastest peer with its own."""

    our_seconds: float
    peer: str
    peer_seconds: float

    @property
    def ratio(self):
        return self.peer_seconds / self.our_seconds

    @property
    def formatted_ratio(self):
        return f"{self.ratio:.{0 if self.ratio >= 10 else 1 if self.ratio >= 2 else 2}f}"


def compute_speedups(seconds):
    speedups = {}
    for work, times in seconds.items():
        if "ours" in times and (peer := min(times.keys() - {"ours", "reference"}, key=times.get, default=None)):
            speedups[work] = Speedup(times["ours"], peer, times[peer])
    return speedups


def format_table(rows, speedups, *, with_targets):
    lines = ["| Work | Ours | Fastest peer | Its time | Ratio |", "|---|--:|---|--:|--:|"]
    for row in rows:
        if speedup := speedups.get(row.work):
            misses_target = with_targets and speedup.ratio < row.target
            ratio = f"{speedup.formatted_ratio}x" + f", under {row.target:.3g}x" * misses_target
            ours, theirs = format_duration(speedup.our_seconds), format_duration(speedup.peer_seconds)
            lines.append(f"| {row.work} | {ours} | {speedup.peer} | {theirs} | {ratio} |")
    return "\n".join(lines) if len(lines) > 2 else ""


def format_tables(speedups, *, with_targets):
    bodies = {title: format_table(rows, speedups, with_targets=with_targets) for title, rows in TABLE.items()}
    return "\n\n".join(f"### {title}\n\n{body}" for title, body in bodies.items() if body)


def rewrite_section(name, text):
    marked = rf"(?s)(?<=<!-- {name} -->\n).*(?=\n<!-- /{name} -->)"
    PAGE.write_text(re.sub(marked, lambda _: text, PAGE.read_text("utf-8")), "utf-8")


def main(arguments):
    seconds, results, status = run_benchmarks(arguments)
    cpu = results["machine_info"]["cpu"]
    vectors = next(
        (name for flag, name in {"avx512f": "AVX-512", "avx2": "AVX2"}.items() if flag in cpu.get("flags", ())),
        cpu["arch"],
    )
    machine, speedups = f"{cpu['count']} cores of an {cpu['brand_raw']} ({vectors})", compute_speedups(seconds)
    method = (
        f"Measured on {results['datetime'][:10]} on {machine}, "
        f"Python {results['machine_info']['python_version']}, with {'real' if DATA else 'synthetic'} data."
    )
    print(method, format_tables(speedups, with_targets=True), sep="\n\n", flush=True)
    if not arguments and not status:
        rewrite_section("ratios", f"{method}\n\n{format_tables(speedups, with_targets=False)}")
        chart.draw_chart(speedups, f"Default settings, {machine}", ROOT / "docs/images/speed.png")
        rewrite_section("limits", limits.build_table())
        rewrite_section("scale", scale.build_table())
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
