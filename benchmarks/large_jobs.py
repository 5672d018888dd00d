"""Wall time and peak memory of whole commands at the sizes that have limits, beside an earlier release.

    python -m benchmarks.large_jobs [CHECKOUT_OF_EARLIER_RELEASE]

It needs POSIX. The ids name no speakers in the comparison of 50 systems, which is the costlier case.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
REPEATS = 3


def write_transcripts(directory, utterance_count, system_count, id_format):
    """A reference of 8 to 24 words an utterance, and systems with 5% to 15% of them wrong."""
    random = np.random.default_rng(0)
    vocabulary = np.array(["".join(word) for word in random.choice(list("etaoinshrdlc"), (5000, 5))], object)
    ends = random.integers(8, 25, utterance_count).cumsum().tolist()
    reference, paths = random.integers(5000, size=ends[-1]), []
    for index, error_rate in enumerate([0, *np.linspace(0.05, 0.15, system_count)]):
        is_wrong = random.random(len(reference)) < error_rate
        words = vocabulary[np.where(is_wrong, random.integers(5000, size=len(reference)), reference)].tolist()
        paths.append(Path(directory, f"system{index}.tsv"))
        with paths[-1].open("w", encoding="utf-8") as file:
            for row, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
                file.write(f"{id_format.format(row, row // 65)}\t{' '.join(words[start:end])}\n")
    return paths


def measure_command(checkout, arguments):
    """Seconds and megabytes. `python -m` imports from the working directory first."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "ffas_fast", *arguments, "--json"]
    process = subprocess.Popen(command, cwd=checkout, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main():
    # A child inherits its parent's peak memory, so another process writes the files.
    from concurrent.futures import ProcessPoolExecutor

    for job, utterance_count, system_count, id_format, checkouts in (
        ("compare", 3000, 50, "u{0}", [ROOT]),
        ("score", 1_000_000, 1, "speaker{1}-{0}", [ROOT, *sys.argv[1:]]),
        ("compare", 1_000_000, 2, "speaker{1}-{0}", [ROOT, *sys.argv[1:]]),
    ):
        with tempfile.TemporaryDirectory() as directory:
            with ProcessPoolExecutor(1) as pool:
                paths = pool.submit(write_transcripts, directory, utterance_count, system_count, id_format).result()
            for checkout in checkouts:
                _, *runs = (measure_command(checkout, [job, *paths]) for _ in range(REPEATS + 1))  # the first compiles
                seconds, megabytes = map(statistics.median, zip(*runs, strict=True))
                print(f"{job}, {system_count} x {utterance_count:,}: {seconds:.2f} s, {megabytes:.0f} MB ({checkout})")


if __name__ == "__main__":
    main()
