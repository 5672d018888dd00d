"""Time and peak memory of whole commands, at a usual size and at ten times that."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import soundfile

from benchmarks import inputs
from benchmarks.process_rows import SCRATCH, write_audio_directories, write_transcript_files

# A child starts with its parent's peak memory, so the command runs under a small intermediate process.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def measure_process(*arguments, environment=None):
    start = perf_counter()
    peak = subprocess.check_output([sys.executable, "-Sc", MEASURE, sys.executable, *arguments], env=environment)
    return f"{perf_counter() - start:.1f} s", f"{int(peak) / 1e6:,.0f} MB"


def write_recordings(seconds):
    paths = [Path(SCRATCH.name, f"{name}.wav") for name in ("clean", "noisy")]
    for path, samples in zip(paths, inputs.make_excerpts(1, seconds), strict=True):
        soundfile.write(path, samples[0] / 2, 16_000)
    return paths


def iter_rows():
    for count in 100_000, 1_000_000:
        files = write_transcript_files(inputs.make_short_pairs(count))
        yield f"`ffas score`, {count:,} utterances", measure_process("-m", "ffas_fast", "score", *files)
        yield f"`ffas compare`, {count:,} utterances", measure_process("-m", "ffas_fast", "compare", *files)
    for count in 1000, 10_000:
        yield (
            f"`ffas audio`, {count:,} pairs of files",
            measure_process("-m", "ffas_fast", "audio", *write_audio_directories(count)),
        )
    for minutes in 6, 60:
        yield (
            f"`ffas audio`, one pair of {minutes} minutes",
            measure_process("-m", "ffas_fast", "audio", *write_recordings(60 * minutes)),
        )
    for name, arguments in {
        "The first `wer` ever": ["-c", "import ffas_fast; ffas_fast.wer('a b', 'a c')"],
        "`ffas warmup`, from an empty cache": ["-m", "ffas_fast", "warmup"],
    }.items():
        with tempfile.TemporaryDirectory() as empty_directory:
            yield name, measure_process(*arguments, environment=os.environ | {"FFAS_CACHE_DIR": empty_directory})


def build_table():
    lines = [f"| {work} | {seconds} | {memory} |" for work, (seconds, memory) in iter_rows()]
    return "\n".join(["| Work | Time | Peak memory |", "|---|--:|--:|", *lines])


if __name__ == "__main__":
    print(build_table())
