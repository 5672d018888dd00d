"""The manual's examples run, it leaves out no function or command, and its links resolve.

A page's blocks run in order, in one copy of the bundled sample:

- `python`: as a doctest if it has prompts, otherwise as a script.
- `sh` and `console`: each `ffas` command must succeed. In `console`, it follows "$ " and precedes its output.
  Other commands, which install or benchmark, are not run.
- `LANGUAGE NAME`, as in `text table.csv`: saved as that file.

"..." in an output stands for any text. Only the blocks that match LEFT_OUT are left out.
"""

import doctest
import functools
import inspect
import re
import shlex
import shutil
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest
from click.testing import CliRunner

import ffas_fast
from ffas_fast.cli import COMMANDS, main

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "ffas_fast/sample"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(\w*) ?(\S*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
LEFT_OUT = re.compile("SLURMCluster|CUDA_VISIBLE_DEVICES|cuda")
NEEDS_TORCH = re.compile("torch|Wav2Vec2|ffas transcribe|asr_[wc]er|--transcripts|--live|run_perceptual_evaluation")
TRAINING_IMPORT = re.compile(r"(?m)^(?:>>> )?(?:from|import) (?:ffas_fast\.compat\.)?(torchmetrics|lightning)")
SCHEDULER = "tcp://HOST:8786"
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_python(code, names):
    if not code.startswith(">>>"):
        exec(code, names)
        return
    example = doctest.DocTestParser().get_doctest(code, {}, "example", None, 0)
    example.globs = names
    assert not doctest.DocTestRunner(verbose=False, optionflags=FLAGS).run(example, clear_globs=False).failed


def run_shell(code, *, with_output):
    steps = re.split(r"(?m)^\$ " if with_output else "\n", code.replace("\\\n", ""))
    for line, _, shown in (step.partition("\n") for step in steps):
        for arguments in re.findall(r"(?:^|[\s/])(?:ffas|-m ffas_fast) ([^;&|]*)", line):
            result = CliRunner().invoke(main, shlex.split(arguments, comments=True), catch_exceptions=False)
            assert result.exit_code == 0, f"{line}\n{result.output}"
            if shown.strip():
                assert doctest.OutputChecker().check_output(shown, result.stdout, FLAGS), f"{line}\n{result.stdout}"


def local_scheduler(stack):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = distributed.LocalCluster(dashboard_address=None, scheduler_kwargs=quiet, **options)
    return stack.enter_context(cluster).scheduler_address


@functools.cache
def shared_checkpoint():
    return ffas_fast.Wav2Vec2()._checkpoint


def spare_the_model(patch):
    """Only an example that names Wav2Vec2 pays for inference. Others share one checkpoint, and hear one word."""
    checkpoint = shared_checkpoint()
    patch.setattr("ffas_fast.asr.checkpoint.load_checkpoint", lambda *_: checkpoint)
    patch.setattr("ffas_fast.asr.checkpoint.check_checkpoint", lambda *_: None)
    patch.setattr("ffas_fast.asr.checkpoint.read_default_language", lambda *_: "en")
    patch.setattr(ffas_fast.Transcriber, "__call__", lambda self, clips, rate: ["WORD"] * len(clips))


@each_page
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLE, tmp_path / "sample"))
    names, skipped = {}, 0
    for language, file, code in BLOCK.findall(page.read_text("utf-8")):
        code = inspect.cleandoc("\n" + code) + "\n"
        if file:
            Path(file).write_text(code, "utf-8")
        if language not in ("python", "pycon", "sh", "bash", "console") or LEFT_OUT.search(code):
            continue
        if NEEDS_TORCH.search(code) and not (find_spec("torch") and find_spec("transformers")):
            skipped += 1
            continue
        if "dnsmos" in code and not find_spec("onnxruntime"):
            skipped += 1
            continue
        if not all(map(find_spec, TRAINING_IMPORT.findall(code))):
            skipped += 1
            continue
        assert "tcp://" not in code.replace(SCHEDULER, ""), f"write a scheduler's address as {SCHEDULER}"
        with ExitStack() as stack, monkeypatch.context() as patch:
            if NEEDS_TORCH.search(code) and "Wav2Vec2" not in code:
                spare_the_model(patch)
            if SCHEDULER in code:
                code = code.replace(SCHEDULER, local_scheduler(stack))
            if language.startswith("py"):
                run_python(code, names)
            else:
                run_shell(code, with_output=language == "console")
    if skipped:
        pytest.skip(f"blocks that need onnxruntime, the asr extra or dev-torch: {skipped}; the others passed")


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_resolve(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text("utf-8"))):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert not broken


def test_the_api_page_lists_every_function():
    listed = re.findall(r"(?m)^   (\w+)$", (ROOT / "docs/api.md").read_text("utf-8"))
    functions = [name for name in ffas_fast.__all__ if inspect.isfunction(getattr(ffas_fast, name))]
    assert not set(functions) - set(listed)


def test_the_citation_has_this_version():
    assert f"\nversion: {ffas_fast.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")


def test_the_command_page_has_every_command():
    page = (ROOT / "docs/command-line.md").read_text("utf-8")
    assert set(re.findall(r"(?m)^\| \[?`ffas (\w+)", page)) == set(COMMANDS)
