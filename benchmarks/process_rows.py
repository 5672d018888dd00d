"""Whole processes, start-up included, with a warm kernel cache."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import soundfile

import ffas_fast
from benchmarks import inputs
from benchmarks.row import Row

# As after an installation, and as the peers have it.
compileall.compile_dir(Path(ffas_fast.__file__).parent, quiet=1)

SCRATCH = tempfile.TemporaryDirectory()
EARLIER_RELEASE = os.environ.get("FFAS_EARLIER_RELEASE")
"""A checkout of the previous release, to hold `ffas audio` to its speed."""

PLAIN_AUDIO = """
import pathlib, sys, numpy as np, pystoi, soundfile
scores = []
for path in pathlib.Path(sys.argv[1]).iterdir():
    (clean, rate), (noisy, _) = soundfile.read(path), soundfile.read(pathlib.Path(sys.argv[2], path.name))
    target = clean * (clean @ noisy) / (clean @ clean)
    si_sdr = 10 * np.log10(target @ target / np.sum((noisy - target) ** 2))
    scores.append([si_sdr, pystoi.stoi(clean, noisy, rate), pystoi.stoi(clean, noisy, rate, True)])
print(np.mean(scores, axis=0).tolist())
"""
PLAIN_READING = """
import sys
tables = [dict(line.rstrip("\\n").split("\\t") for line in open(path, encoding="utf-8")) for path in sys.argv[1:]]
references, *systems = ([table[key] for key in tables[0]] for table in tables)
"""
PLAIN_JSON_READING = """
import json, sys
tables = [{row["id"]: row["text"] for row in map(json.loads, open(path, encoding="utf-8"))} for path in sys.argv[1:]]
references, *systems = ([table[key] for key in tables[0]] for table in tables)
"""
PLAIN_JIWER = """
import jiwer
print([jiwer.wer(references, systems[0]), jiwer.cer(references, systems[0])])
"""
PLAIN_SCORE = """
import werx
from rapidfuzz import distance, process
edits = process.cpdist(references, systems[0], scorer=distance.Levenshtein.distance, workers=-1).sum()
print([werx.wer(references, systems[0]), float(edits) / sum(map(len, references))])
"""
ONE_STOI = """
import numpy as np, {0}
clean, noise = np.random.default_rng(0).normal(size=(2, 64_000))
print({0}.stoi(clean, clean + noise, 16_000))
"""
PLAIN_COMPARE = """
import kaldialign
from whisper_normalizer.english import EnglishTextNormalizer
normalise = EnglishTextNormalizer(compat="whisper")
references, *systems = ([normalise(text).split() for text in texts] for texts in (references, *systems))
intervals = [kaldialign.bootstrap_wer_ci(references, system) for system in systems]
print([kaldialign.batch_error_rate(references, system)["err_rate"] for system in systems])
"""


def run_python(*arguments):
    return json.loads(subprocess.check_output([sys.executable, *map(str, arguments)]))


def make_script(text):
    return lambda *paths: partial(run_python, "-c", text, *paths)


def make_command(name, pick, *options):
    return lambda *paths: lambda: pick(run_python("-m", "ffas_fast", name, *paths, "--json", *options))


def get_audio_means(report):
    return [report["systems"]["noisy"][name]["mean"] for name in ("si_sdr", "stoi", "estoi")]


def make_earlier_audio_command(*directories):
    """`python -m` imports from the working folder first."""
    arguments = [sys.executable, "-m", "ffas_fast", "audio", *directories, "--json"]
    return lambda: get_audio_means(json.loads(subprocess.check_output(arguments, cwd=EARLIER_RELEASE)))


def write_audio_directories(count):
    directories = [Path(tempfile.mkdtemp(dir=SCRATCH.name), name) for name in ("clean", "noisy")]
    for directory, clips in zip(directories, inputs.make_speech_pairs(count), strict=True):
        directory.mkdir()
        for index, clip in enumerate(clips):
            soundfile.write(directory / f"{index}.wav", clip[: 32_000 + 997 * (index % 33)] / 2, 16_000)
    return directories


def write_transcript_files(columns, file_format="tsv"):
    directory = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    paths = [directory / f"{name}.{file_format}" for name in ("reference", *inputs.SYSTEMS)[: len(columns)]]
    for path, texts in zip(paths, columns, strict=True):
        rows = [{"id": f"speaker{index // 65}-{index}", "text": text} for index, text in enumerate(texts)]
        lines = [("\t".join(row.values()) if file_format == "tsv" else json.dumps(row)) + "\n" for row in rows]
        path.write_text("".join(lines if path is paths[0] else lines[::-1]), "utf-8")
    return paths


def build_score_row(count, file_format, peer, scoring, target=2):
    return Row(
        f"`ffas score`, {count:,} utterances, {file_format.upper()}",
        lambda: write_transcript_files(inputs.make_short_pairs(count), file_format),
        make_command("score", lambda report: [report["conditions"]["baseline"][rate] for rate in ("wer", "cer")]),
        {f"a script on {peer}": make_script((PLAIN_READING if file_format == "tsv" else PLAIN_JSON_READING) + scoring)},
        target=target,
    )


ROWS = [
    Row(
        "`ffas audio` without PESQ, 1,000 files of 2 to 4 s",
        partial(write_audio_directories, 1000),
        make_command("audio", get_audio_means),
        {"a script on soundfile, pystoi and NumPy": make_script(PLAIN_AUDIO)},
        target=15,
        tolerance=1e-5,
    ),
    *(build_score_row(1_000_000, file_format, "werx and rapidfuzz", PLAIN_SCORE) for file_format in ("tsv", "jsonl")),
    build_score_row(3000, "tsv", "jiwer", PLAIN_JIWER, target=1),
    Row(
        "`ffas compare`, three systems, English, intervals",
        lambda: write_transcript_files(
            [inputs.load_system("baseline")[0], *(inputs.load_system(name)[1] for name in inputs.SYSTEMS)]
        ),
        make_command(
            "compare", lambda report: [report["systems"][name]["wer"] for name in inputs.SYSTEMS], "--normalize=english"
        ),
        {"a script on whisper-normalizer and kaldialign": make_script(PLAIN_READING + PLAIN_COMPARE)},
    ),
    Row(
        "One `wer` in a fresh process",
        tuple,
        make_script("import ffas_fast; print(ffas_fast.wer('a b', 'a c'))"),
        {"jiwer": make_script("import jiwer; print(jiwer.wer('a b', 'a c'))")},
    ),
    Row(
        "The same, beside importing NumPy alone",
        tuple,
        make_script("import ffas_fast; print(ffas_fast.wer('a b', 'a c'))"),
        {"`import numpy`": make_script("import numpy; print(0.5)")},
        target=1 / 1.8,
    ),
    Row(
        "One `stoi` in a fresh process",
        tuple,
        make_script(ONE_STOI.format("ffas_fast")),
        {"pystoi": make_script(ONE_STOI.format("pystoi"))},
        target=4,
        tolerance=1e-5,
    ),
]
if EARLIER_RELEASE:
    ROWS.append(
        Row(
            "`ffas audio` with its delay check, 1,000 files of 2 to 4 s",
            partial(write_audio_directories, 1000),
            make_command("audio", get_audio_means),
            {"the previous release": make_earlier_audio_command},
            target=1,
            tolerance=1e-7,
        )
    )
