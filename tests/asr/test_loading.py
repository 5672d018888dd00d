"""Loading by name, from a mock hub on this machine."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ffas_fast.asr import Transcriber
from ffas_fast.errors import FfasError, InputError

torch = pytest.importorskip("torch")

from huggingface_hub import constants, hf_hub_download  # noqa: E402
from safetensors.torch import load_file  # noqa: E402

from ffas_fast.asr import loading  # noqa: E402
from ffas_fast.asr.backend import Backend  # noqa: E402

NAME, COMMIT = "someone/model", "a" * 40


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        if self.server.state == "down":
            return None  # closes the connection without an answer
        if self.server.state == "slow":
            self.server.state = "up"
            self.server.is_closing.wait(30)  # longer than the client waits for its first request
            return None
        path = self.server.directory / self.path.rpartition("/")[2]
        body, status, headers = b"[]", 200, {}
        if self.server.state == "gated":
            status, headers = 401, {"X-Error-Code": "GatedRepo"}
        elif "/resolve/" in self.path and path.is_file():
            body = path.read_bytes()
            headers = {"ETag": hashlib.sha256(body).hexdigest()}
        elif "/resolve/" in self.path:
            status, headers = 404, {} if self.server.state == "mirror" else {"X-Error-Code": "EntryNotFound"}
        elif "/tree/" not in self.path:
            body = json.dumps({"id": NAME, "sha": COMMIT, "siblings": []}).encode()
        self.send_response(status)
        for key, value in (headers | {"X-Repo-Commit": COMMIT, "Content-Length": len(body)}).items():
            self.send_header(key, value)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD() or b"")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.directory, server.state, server.requests = shutil.copytree(tiny, tmp_path / "model"), "up", []
        server.is_closing = threading.Event()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", address)
        # transformers keeps one client, with the address that it was made for.
        monkeypatch.setattr("transformers.utils.hub._hf_api", None, raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.is_closing.set()
        server.shutdown()


def test_a_cached_model_asks_an_unreachable_hub_once(hub, clips):
    online = Transcriber(NAME)
    hub.state, hub.requests = "down", []
    offline = Transcriber(NAME)
    assert len(hub.requests) == 1
    assert offline.fingerprint == online.fingerprint == COMMIT
    assert offline(clips, 16_000) == online(clips, 16_000)


@pytest.mark.parametrize("missing", ["*", "model.safetensors", "vocab.json"])
def test_a_partly_cached_model_is_completed_from_a_slow_hub(hub, tiny, clips, missing, monkeypatch):
    monkeypatch.setattr(loading, "_HUB_SECONDS_IF_CACHED", 0.05)
    for path in hub.directory.iterdir():
        if path.name == "config.json" or not path.match(missing):
            hf_hub_download(NAME, path.name)
    hub.state = "slow"
    assert Transcriber(NAME)(clips, 16_000) == Transcriber(tiny)(clips, 16_000)


def test_a_mirror_may_report_optional_files_with_a_plain_404(hub):
    hub.state = "mirror"
    assert Transcriber(NAME, language="de").fingerprint == COMMIT


def test_the_model_card_on_the_hub_decides_which_languages_stop(hub):
    (hub.directory / "README.md").write_text("---\nlanguage: en\n---\n")
    assert "language" not in Transcriber(NAME, language="en").signature
    for hub.state in "up", "down":
        with pytest.raises(InputError, match=r"^language 'de' .*\('en'\)"):
            Transcriber(NAME, language="de")


@pytest.mark.parametrize(("state", "advice"), [("down", "your connection"), ("gated", "is gated: .*hf auth login")])
def test_a_model_that_cannot_be_downloaded_fails_at_once_with_the_right_advice(hub, state, advice):
    hub.state = state
    with pytest.raises(InputError, match=advice):
        Transcriber(NAME)
    assert len(hub.requests) == 1


def test_pickled_weights_start_no_conversion(hub, monkeypatch):
    torch.save(load_file(hub.directory / "model.safetensors"), hub.directory / "pytorch_model.bin")
    (hub.directory / "model.safetensors").unlink()
    started = []
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", lambda *_, **__: started.append(True))
    assert Transcriber(NAME).fingerprint == COMMIT
    assert not started


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_a_config_may_name_attention_that_is_not_installed(tiny, tiny_whisper, tmp_path, clips, key):
    for source in tiny, tiny_whisper:
        config = shutil.copytree(source, tmp_path / source.name) / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | {key: "flash_attention_2"}))
        assert Transcriber(config.parent)(clips[5], 16_000) == Transcriber(source)(clips[5], 16_000)


def test_a_lack_of_memory_at_loading_is_named(tiny, tiny_whisper, monkeypatch):
    def fail(backend, values):
        raise RuntimeError("CUDA error: out of memory")

    monkeypatch.setattr(Backend, "copy_weight", fail)
    for directory in tiny, tiny_whisper:
        with pytest.raises(FfasError, match="does not fit on"):
            Transcriber(directory)
