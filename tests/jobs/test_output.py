"""No command loses a file of the user's."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from ffas_fast import InputError, leaderboard, simulate
from ffas_fast.io.output import Output
from ffas_fast.jobs import transcribe
from ffas_fast.jobs.demo import SAMPLE
from ffas_fast.jobs.simulation import scene_directory
from tests.commands import run_ffas

VERSION_0_1 = Path(__file__).parent / "fixtures" / "version-0.1"
SCORE = "score reference.tsv near.jsonl --out report"
LEADERBOARD = "leaderboard table.csv --conditions near,far --out board"
SIMULATE = "simulate speech --rirs rirs --noise noise --out scenes"
TRANSCRIBE = "transcribe speech -o transcripts.jsonl"
OUTPUTS = [
    (SCORE, "report/ffas-score.tex"),
    (SCORE, "report/ffas-score.json"),
    (LEADERBOARD, "board/wer-against-speed.pdf"),
    (SIMULATE, "scenes/manifest.jsonl"),
    (SIMULATE, "scenes/low_snr/utt01.wav"),
    (TRANSCRIBE, "transcripts.jsonl"),
]
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and links")


class Model:
    device, signature, fingerprint, is_identified = "cpu", "", "", True

    def __call__(self, audio, rate):
        return ["words"] * (len(audio) if isinstance(audio, list) else 1)


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(transcribe, "_load_cached_model", lambda settings: Model())
    monkeypatch.setattr("ffas_fast.jobs.ranking.plots.save_figure", save_blank_figure)
    for name in "reference.tsv", "near.jsonl":
        shutil.copy(SAMPLE / name, name)
    for seed, name in enumerate(["speech/utt01", "speech/utt02", "rirs/room", "noise/fan"]):
        Path(name).parent.mkdir(exist_ok=True)
        soundfile.write(f"{name}.wav", np.random.default_rng(seed).normal(0, 0.05, 800), 16_000)
    Path("table.csv").write_text("model,near,far,RTFx\nsmall,6%,24%,900\nlarge,3%,11%,120\n")


def save_blank_figure(figure, staging, stem):
    """Drawing is slow, and is tested with the leaderboard."""
    with staging.open_text(f"{stem}.pdf") as file:
        file.write("figure")


def read_all_files():
    files = (path for path in Path().rglob("*") if path.is_file() and path.suffix != ".journal")
    return {path.as_posix(): path.read_bytes() for path in files}


def assert_stops(command_line, cause="--overwrite"):
    before, result = read_all_files(), run_ffas(command_line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert read_all_files() == before


def forbid_work(monkeypatch):
    for name in ("transcribe.run_job", "simulation.simulate.run_chunks", "demo.score_transcripts"):
        monkeypatch.setattr(f"ffas_fast.jobs.{name}", lambda *_, **__: pytest.fail("the work began"))


def edit_file(name):
    """One byte changes, and the size stays."""
    data = bytearray(Path(name).read_bytes())
    data[-5] ^= 1
    Path(name).write_bytes(data)


def copy_version_0_1():
    shutil.copytree(VERSION_0_1, ".", dirs_exist_ok=True)
    for path in Path().rglob("*"):
        os.utime(path, (1e9, 1e9))


def build_command(command_line, setup_code=""):
    program = f"import sys; from ffas_fast.cli import main\n{setup_code}\nmain()"
    return [sys.executable, "-c", program, *command_line.split()]


@pytest.mark.parametrize(("command_line", "name"), OUTPUTS)
def test_own_output_is_replaced_until_it_is_edited(command_line, name):
    assert (run_ffas(command_line).exit_code, run_ffas(command_line).exit_code) == (0, 0)
    written = Path(name).read_bytes()
    edit_file(name)
    assert_stops(command_line, "edited")
    assert run_ffas(f"{command_line} --overwrite").exit_code == 0
    assert Path(name).read_bytes() == written
    assert run_ffas(command_line).exit_code == 0


@pytest.mark.parametrize(
    ("command_line", "name"),
    [
        *OUTPUTS,
        (SIMULATE, "scenes/near/notes.txt"),
        ("compare absent absent --out .", "ffas-compare.csv"),
        ("audio absent absent --out .", "ffas-audio.md"),
        ("demo --out .", "ffas-audio.html"),
    ],
)
def test_a_users_file_stops_the_command_before_its_work(command_line, name, monkeypatch):
    forbid_work(monkeypatch)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("mine")
    assert_stops(command_line)


@pytest.mark.parametrize("command_line", [SCORE, SIMULATE, "transcribe speech -o report/out.jsonl"])
def test_a_directory_that_cannot_be_made_stops_the_command_before_its_work(command_line, monkeypatch):
    forbid_work(monkeypatch)
    assert_stops(command_line.replace("report", "table.csv/a").replace("scenes", "table.csv/a"), "is not a directory")


def test_transcribe_keeps_a_reference_but_fills_an_empty_file():
    assert_stops("transcribe speech -o reference.tsv")
    Path("transcripts.jsonl").touch()
    assert run_ffas(TRANSCRIBE).exit_code == 0


@pytest.mark.parametrize(
    ("command_line", "broken"), [(TRANSCRIBE, ["utt01", "utt02"]), (TRANSCRIBE, ["utt02"]), (SIMULATE, ["utt02"])]
)
def test_failures_do_not_replace_good_output(command_line, broken):
    run_ffas(command_line)
    shutil.copy("speech/utt01.wav", "speech/new.wav")
    for name in broken:
        Path(f"speech/{name}.wav").write_text("not audio")
    assert_stops(command_line, "now fails (cannot read")
    assert run_ffas(f"{command_line} --overwrite").exit_code == 1
    assert run_ffas(command_line).exit_code == 1  # the same failures again lose nothing


@pytest.mark.parametrize("command_line", [TRANSCRIBE, SIMULATE])
def test_fewer_items_stop_the_command_before_its_work(command_line, monkeypatch):
    run_ffas(command_line)
    forbid_work(monkeypatch)
    assert_stops(command_line.replace("speech", "speech/utt01.wav"), "has 2 items, and this run only 1")


@pytest.mark.parametrize(
    "command_line",
    [
        "leaderboard ffas-leaderboard.csv --conditions near,far --out .",
        "score reference.tsv mine=ffas-score.json --out .",
        "score reference.tsv near.jsonl --groups ffas-score.json --out speech/..",
        "transcribe speech -o speech/utt01.wav",
        "simulate scenes/near --rirs rirs --noise noise --out scenes",
        "simulate speech --rirs rirs --noise scenes/low_snr/utt01.wav --out scenes",
    ],
)
def test_inputs_are_kept_even_with_overwrite(command_line):
    run_ffas(SIMULATE)
    shutil.copy("table.csv", "ffas-leaderboard.csv")
    shutil.copy("near.jsonl", "ffas-score.json")
    assert_stops(command_line, "is an input")
    assert_stops(f"{command_line} --overwrite", "is an input")


def test_python_has_the_same_rules():
    shutil.copy("table.csv", "ffas-leaderboard.csv")
    with pytest.raises(InputError, match="is an input"):
        leaderboard("ffas-leaderboard.csv", conditions=["near"]).save(".", overwrite=True)
    report = leaderboard("table.csv", conditions=["near"])
    with pytest.raises(InputError, match="overwrite=True"):
        report.save(".")
    report.save(".", overwrite=True)
    assert Path("ffas-leaderboard.csv").read_text().startswith('"rank"')


@posix_only
def test_links_and_devices_are_not_written_through():
    Path("transcripts.jsonl").symlink_to("reference.tsv")
    assert_stops(TRANSCRIBE)
    assert run_ffas(f"{TRANSCRIBE} --overwrite").exit_code == 0
    assert Path("reference.tsv").read_bytes() == (SAMPLE / "reference.tsv").read_bytes()
    os.mkfifo("pipe")
    assert_stops("transcribe speech -o pipe --overwrite", "not a regular file")


def test_no_stale_figure_stays(monkeypatch):
    run_ffas(LEADERBOARD)
    Path("table.csv").write_text("model,near,far\nsmall,6%,24%\n")
    run_ffas(LEADERBOARD)
    assert [path.name for path in Path("board").glob("wer-*")] == ["wer-by-condition.pdf"]
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "No plots were saved" in run_ffas(LEADERBOARD).stderr
    assert not list(Path("board").glob("wer-*"))


@pytest.mark.parametrize("name", ["scenes/near/notes.txt", "scenes/near/utt01.wav", "scenes/manifest.jsonl"])
def test_a_file_saved_during_a_simulation_stays(name, monkeypatch):
    run_ffas(SIMULATE)
    expected = read_all_files() | {name: b"mine"}
    monkeypatch.setattr(scene_directory, "write_manifest", lambda *_: Path(name).write_text("mine"))
    assert run_ffas(f"{SIMULATE} --seed 1").exit_code == 2
    assert read_all_files() == expected


def test_a_failed_move_restores_the_earlier_simulation(monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError(13, "Permission denied")

    run_ffas(SIMULATE)
    before = read_all_files()
    monkeypatch.setattr(Path, "replace", raise_permission_error)
    assert run_ffas(f"{SIMULATE} --seed 1").exit_code == 2
    assert {name for name, data in read_all_files().items() if before[name] != data} == {"scenes/.ffas-simulate.ffas"}


@posix_only
@pytest.mark.parametrize("number", ["SIGTERM", "SIGKILL"])
def test_no_staging_directory_is_left_permanently(number):
    setup_code = (
        "import os, signal; from ffas_fast.jobs.simulation import scene_directory as scene_folder\n"
        f"scene_folder.write_manifest = lambda *_: os.kill(os.getpid(), signal.{number})"
    )
    assert subprocess.run(build_command(SIMULATE, setup_code)).returncode == -getattr(signal, number)
    assert len(list(Path("scenes").iterdir())) == (number == "SIGKILL")
    assert run_ffas(SIMULATE).exit_code == 0
    assert not list(Path("scenes").glob(".partial-*"))


def test_the_later_of_two_concurrent_runs_replaces_every_file():
    output = Output(Path("scenes"), "label", ["manifest"], ["near"])
    with pytest.raises(InputError, match="another run"), output.stage_files() as earlier:
        with output.stage_files() as later:
            later.open_text("near/later").close()
        earlier.open_text("near/earlier").close()
    assert [path.name for path in Path("scenes").glob("*/*")] == ["later"]


def test_output_inside_the_inputs_is_never_taken_for_input():
    Path("speech/near").mkdir()
    shutil.copy("speech/utt01.wav", "speech/near/mine.wav")
    for out in ("speech/a", "speech/a", "speech/b/c", "noise", "noise", "scenes"):
        report = simulate("speech", rirs="rirs", noise="noise", out=out)
        assert list(report["id"][::4]) == ["near/mine", "utt01", "utt02"]
        assert set(report["noise"]) == {None, str(Path("noise/fan.wav"))}
    assert_stops(SIMULATE.replace("scenes", "speech --overwrite"), "is an input")
    assert_stops(SIMULATE.replace("speech", "speech/a"), "name one condition's directory")
    assert run_ffas(SIMULATE.replace("speech", "speech/a/near")).exit_code == 0


@pytest.mark.parametrize("name", ["C:a", "x/D:/a", "12:30", "a?", "x/nul", "CON.1", "x./a"])
def test_ids_that_windows_would_misread_are_refused_there(name):
    scene_directory.check_ids([name], "linux")
    scene_directory.check_ids(["console/null.1"], "win32")
    with pytest.raises(InputError, match="inside the output directory"):
        scene_directory.check_ids([name], "win32")


def test_out_of_memory_is_a_message(monkeypatch):
    monkeypatch.setattr(scene_directory, "write_manifest", lambda *_: np.empty(2**60, "u1"))
    assert_stops(SIMULATE, "out of memory")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command_line", [SCORE, "--help"])
def test_stdout_on_a_full_disk_is_a_message(command_line):
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(build_command(command_line), stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (2, "Error: No space left on device\n")
    assert Path("report/ffas-score.json").exists() == (command_line == SCORE)


@pytest.mark.parametrize(("command_line", "name"), OUTPUTS)
def test_output_of_version_0_1_is_replaced_unless_it_was_edited(command_line, name):
    copy_version_0_1()
    edit_file(name)
    assert_stops(command_line)
    copy_version_0_1()
    assert (run_ffas(command_line).exit_code, run_ffas(command_line).exit_code) == (0, 0)
    assert Path(name).stat().st_mtime > 1e9


def test_output_of_version_0_1_is_read():
    copy_version_0_1()
    ranked = json.loads(run_ffas("leaderboard report --json").stdout)
    assert ranked["models"][0]["mean_wer"] == pytest.approx(8 / 94)
    Path("two.tsv").write_text("".join(Path("reference.tsv").read_text().splitlines(keepends=True)[:3]))
    assert json.loads(run_ffas("score two.tsv transcripts.jsonl --json").stdout)["rtfx"] > 0
    assert_stops(SIMULATE.replace("speech", "speech/utt01.wav"), "has 2 items")
    Path("scenes").rename("speech/scenes")
    assert json.loads(run_ffas(f"{SIMULATE} --json").stdout)["utterances"] == 2


def test_plots_of_version_0_1_are_still_known_after_its_report_is_replaced():
    copy_version_0_1()
    report = leaderboard({"model": "report"})
    report.save("board")
    report.save_plots("board")
    assert [path.name for path in Path("board").glob("wer-*")] == ["wer-by-condition.pdf"]
