import pickle
import sys

import numpy as np
import pytest

from ffas_fast.asr import Transcriber, Wav2Vec2
from ffas_fast.errors import InputError, InputTypeError

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from tests.asr.architectures import DEVICES  # noqa: E402


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("kind", "settings"),
    [("HubertForCTC", {}), ("WavLMForCTC", {}), ("Wav2Vec2ForCTC", {"hidden_act": "relu"})],
)
def test_other_ctc_families_give_their_unbatched_transcripts(save_tiny, run_unbatched, clips, kind, settings, device):
    directory = save_tiny(kind=kind, **settings)
    expected, state = run_unbatched(directory, clips)[1], torch.get_rng_state()
    assert any(expected)
    assert Transcriber(directory, device=device)([*clips, clips[0][:399]], 16_000) == [*expected, ""]
    assert torch.equal(torch.get_rng_state(), state)


def test_wav2vec2_is_the_same_through_either_class(tiny, clips):
    general, own = Transcriber(tiny, language="en"), Wav2Vec2(tiny)
    assert type(general._checkpoint.network) is type(own._checkpoint.network)
    assert (general.signature, general(clips, 16_000)) == (own.signature, own(clips, 16_000))


def test_unsupported_models_are_refused_with_the_way_to_run_them(tiny_whisper, tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="MODULE:FUNCTION"):
        Transcriber(tmp_path)
    with pytest.raises(InputError, match="use Transcriber"):
        Wav2Vec2(tiny_whisper)


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    def write(source):
        (tmp_path / "own_model.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        return "own_model:transcribe"

    yield write
    sys.modules.pop("own_model", None)


def test_a_function_gets_float_copies_and_needs_no_torch(write_module, monkeypatch):
    spec = write_module(
        "def transcribe(clips, rate):\n"
        "    texts = [f'{clip.dtype} {clip.sum()} {rate}' for clip in clips]\n"
        "    clips[0][:] = 0\n"
        "    return texts\n"
    )
    monkeypatch.setitem(sys.modules, "torch", None)
    model, ones = Transcriber(spec), np.ones(3, np.float32)
    assert pickle.loads(pickle.dumps(model))(ones, 8000) == model(ones, 8000) == ["float32 3.0 8000"]
    assert model(np.full((1, 9), 16_384, np.int16), 8000, lengths=[2]) == ["float32 1.0 8000"]
    assert model.signature != Transcriber(write_module("def transcribe(clips, rate): ...")).signature


@pytest.mark.parametrize("result", ["'ab'", "['a']", "['a', None]", "None", "{'a': 1, 'b': 2}"])
def test_a_function_must_return_one_string_for_each_clip(write_module, result):
    with pytest.raises(InputTypeError, match="own_model:transcribe must return a list with one str for each clip"):
        Transcriber(write_module(f"def transcribe(clips, rate): return {result}"))(np.ones((2, 9)), 8000)
