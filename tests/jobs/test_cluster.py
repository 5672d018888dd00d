"""A real scheduler and two worker processes, on the loopback address alone."""

import json
import os
import signal
import uuid
from pathlib import Path

import numpy as np
import pytest

from ffas_fast import FfasError, benchmark, evaluate
from ffas_fast.jobs.demo import SAMPLE
from ffas_fast.jobs.running import cluster
from ffas_fast.jobs.running.journal import Journal
from tests.commands import run_ffas
from tests.jobs.audio_files import write_signals

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 2, "threads_per_worker": 1}
    # Dask serves health checks even without a dashboard, by default on a fixed port.
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(scheduler_kwargs=quiet, worker_dashboard_address=None, **options) as workers,
        distributed.Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def working_directory(client, tmp_path, monkeypatch):
    """Entered after the workers start, so that relative paths are not theirs."""
    monkeypatch.chdir(tmp_path)
    Path("sample").symlink_to(SAMPLE)


def capture_ffas(line):
    result = run_ffas(line)
    return result.exit_code, result.stdout, result.stderr


def test_a_killed_worker_changes_nothing_and_each_worker_loads_one_model(client, tmp_path, monkeypatch):
    class Model:
        signature, loaded, calls = "lengths", False, 0

        def __call__(self, clips, rate):
            if os.getpid() != here:
                if not self.loaded:
                    (tmp_path / f"load {os.getpid()} {uuid.uuid4()}").touch()
                self.loaded, self.calls = True, self.calls + 1
                if self.calls == 2 and not (tmp_path / "killed").exists():
                    (tmp_path / "killed").touch()
                    os.kill(os.getpid(), signal.SIGKILL)
            return [f"{len(clip)} {clip[4000] > 0}" for clip in clips]

    here = os.getpid()
    monkeypatch.setattr("ffas_fast.jobs.evaluation.job._GROUP_WITH_MODEL", (1, 1))
    job = "sample/near", "sample/low_snr"
    report = evaluate(*job, metrics="si_sdr", transcriber=Model(), client=client, journal="j")
    expected = evaluate(*job, metrics="si_sdr", transcriber=Model())
    assert Path("killed").exists()
    assert (report.to_json(), report.failures) == (expected.to_json(), [])
    assert report.to_pandas().equals(expected.to_pandas())
    assert len(Journal("j").entries) == len(report["si_sdr"])
    loads = [path.name.split()[1] for path in tmp_path.glob("load *")]
    assert len(loads) == len(set(loads)) > 1


def test_the_audio_command_gives_the_local_output_failures_and_pesq_included(client):
    pytest.importorskip("pesq")
    Path("est").mkdir()
    Path("est/utt01.ogg").write_text("not audio")
    Path("est/utt02.ogg").symlink_to(SAMPLE / "low_snr/utt02.ogg")
    line = "audio sample/near est --metrics si_sdr,pesq --json"
    remote = capture_ffas(f"{line} --cluster {client.scheduler.address} --out out")
    assert remote == capture_ffas(line) == capture_ffas(f"{line} --out out")
    assert (remote[0], json.loads(remote[1])["systems"]["est"]["pesq"]["n"]) == (1, 1)
    assert Path("out/ffas-audio.journal").read_text().count("pesq") == 1


def test_arrays_travel_to_the_workers(client):
    pair = [[1, 2, 3], [3, 1, 2]], [[1, 2, 4], [1, 2, 4]]
    expected = evaluate(*pair, metrics="snr")["snr"].tolist()
    assert evaluate(*pair, metrics="snr", client=client)["snr"].tolist() == expected


def test_the_transcribe_command_loads_the_model_on_the_workers_only(client, monkeypatch):
    def install():
        from ffas_fast.jobs import transcribe

        class Model:
            device, signature, fingerprint, is_identified = "cpu", "model:rates", "0", True

            def __call__(self, audio, rate):
                return [str(rate)] * (len(audio) if isinstance(audio, list) else 1)

        transcribe._load_cached_model = lambda settings: Model()

    client.wait_for_workers(2)
    client.run(install)
    monkeypatch.setattr("ffas_fast.jobs.transcribe._load_cached_model", None)
    assert capture_ffas(f"transcribe sample/near -o t.jsonl --cluster {client.scheduler.address}")[0] == 0
    rows = [json.loads(line) for line in Path("t.jsonl").read_text().splitlines()]
    names = sorted(path.stem for path in Path("sample/near").iterdir())
    assert [(row["id"], row["pred_text"]) for row in rows] == [(name, "16000") for name in names]


def test_workers_with_other_code_are_refused(client, monkeypatch):
    monkeypatch.setattr(cluster, "get_source_version", lambda: "9.9")
    with pytest.raises(FfasError, match="a worker's ffas_fast is"):
        evaluate([1, 2], [1, 3], metrics="snr", client=client)


def test_what_is_not_a_client_is_refused():
    with pytest.raises(TypeError, match="client must be"):
        evaluate([1, 2], [1, 3], metrics="snr", client=3)


def test_separation_sets_own_functions_and_no_reference_run_on_workers(client):
    def peak(reference, estimate, sample_rate):
        return np.abs(estimate).max()

    peak.signature = "1"
    sources = np.random.default_rng(0).normal(0, 0.1, (2, 3, 2000))
    for index in range(2):
        write_signals(f"ref/s{index + 1}", sources[index])
        write_signals(f"est/s{index + 1}", sources[1 - index] + 0.1 * sources[index])
    write_signals("ref/mix", sources.sum(axis=0))
    for reference, metrics in ("ref", ["si_sdri", "sir", peak]), (None, [peak]):
        expected = evaluate(reference, "est", metrics=metrics).to_json()
        for journal in None, "journal":
            assert evaluate(reference, "est", metrics=metrics, client=client, journal=journal).to_json() == expected


def test_a_benchmark_on_workers_gives_the_local_ranking(client):
    def deaf(clips, rate):
        return [""] * len(clips)

    def guessing(clips, rate):
        return ["the"] * len(clips)

    def ranking(models, **options):
        scenes = {name: f"sample/{name}" for name in ("near", "low_snr")}
        summary = benchmark(scenes, models, transcripts="sample/reference.tsv", **options).summary
        return [(model["name"], model["ffas_interval"]) for model in summary["models"]], summary["differences"]

    models = {"deaf": deaf, "guessing": guessing}
    assert ranking(models, client=client, out="out") == ranking(models)
    with pytest.raises(FfasError, match="cannot load absent:model"):
        ranking({"absent": "absent:model"}, client=client)
