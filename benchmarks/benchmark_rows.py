"""What `ffas benchmark` adds to its models' own inference: checking, reading, journals, scoring, tests and reports."""

import functools
import json
import tempfile
from pathlib import Path
from unittest import mock

import soundfile
from click.testing import CliRunner

import ffas_fast
from benchmarks import inputs
from benchmarks.row import Row
from ffas_fast.cli import main
from ffas_fast.jobs.demo import SAMPLE

MODELS = "openai/whisper-tiny", "facebook/wav2vec2-base-960h"
SCRATCH = tempfile.TemporaryDirectory()


@functools.cache
def loaded(name):
    return ffas_fast.Transcriber(name, device="cpu", language="en")


def scenes_and_references(count):
    directory = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    if inputs.DATA:
        speech, references = inputs.DATA / "speech", inputs.DATA / "speech/transcripts.tsv"
    else:
        speech, references = SAMPLE / "near", SAMPLE / "reference.tsv"
    files = [path for path in sorted(speech.iterdir()) if path.suffix in (".flac", ".ogg")]
    selected = files[:: max(len(files) // count, 1)][:count]
    (directory / "wav.scp").write_text("".join(f"{path.stem} {path}\n" for path in selected), "utf-8")
    ffas_fast.simulate(directory / "wav.scp", rirs=SAMPLE / "rirs", noise=SAMPLE / "noise", out=directory / "scenes")
    return directory / "scenes", references


def command(scenes, references):
    """The whole command in this process, into a new folder each time. Only the loading of weights is taken out."""
    models = {name: loaded(name) for name in MODELS}

    def run():
        out = tempfile.mkdtemp(dir=SCRATCH.name)
        arguments = ["benchmark", str(scenes), f"--transcripts={references}", f"--out={out}", "--json"]
        with (
            mock.patch("ffas_fast.jobs.transcribe.load_model", lambda settings: models[settings.model]),
            mock.patch("ffas_fast.jobs.benchmarking.models.check_model"),  # it reads the models' configs
        ):
            result = CliRunner().invoke(main, arguments + [f"--model={name}" for name in MODELS])
        ranked = {model["name"]: model["conditions"] for model in json.loads(result.stdout)["models"]}
        manifests = [Path(cell["manifest"]) for name in MODELS for _, cell in sorted(ranked[name].items())]
        return [json.loads(line)["pred_text"] for path in manifests for line in path.read_bytes().splitlines()]

    return run


def inference(scenes, references):
    """Each model is called once, on all the clips, which are already in memory."""
    clips = [soundfile.read(path, dtype="float32")[0] for path in sorted(scenes.glob("*/*.wav"))]
    models = list(map(loaded, MODELS))
    return lambda: [text for model in models for text in model(clips, 16_000)]


ROWS = [
    Row(
        "`ffas benchmark` apart from loading, Whisper tiny and Wav2Vec2, 4 conditions of 8 clips",
        functools.partial(scenes_and_references, 8),
        command,
        {"the models' inference alone": inference},
        target=1 / 1.1,
    )
]
