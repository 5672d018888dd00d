import pickle
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile

from ffas_fast import evaluate
from ffas_fast.asr import Wav2Vec2
from ffas_fast.batch.resample import resample
from ffas_fast.errors import FfasError, InputError, MissingExtraError

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def model(tiny):
    return Wav2Vec2(tiny)


def test_the_real_model_transcribes_noisy_clips_as_transformers_does_unbatched(data, run_unbatched):
    noise = soundfile.read(data / "noise/doing_the_dishes.wav", 80_000, dtype="float32")[0]
    noisy = []
    for name in "1688-142285-0002", "367-130732-0000", "1998-15444-0007", "2033-164914-0004":
        speech = soundfile.read(data / f"speech/{name}.flac", dtype="float32")[0]
        noisy.append(speech + noise[: len(speech)] * (0.5 * speech.std() / noise[: len(speech)].std()))
    expected = run_unbatched("facebook/wav2vec2-base-960h", noisy)[1]
    model = Wav2Vec2()
    assert all(expected)
    assert model(noisy, 16_000) == expected
    assert model.signature.startswith("model:facebook/wav2vec2-base-960h@")


@pytest.mark.parametrize("batch_seconds", [None, 0.01, 1.3])
def test_transcripts_do_not_depend_on_the_batch(tiny, run_unbatched, clips, batch_seconds):
    model, expected = Wav2Vec2(tiny, batch_seconds=batch_seconds), run_unbatched(tiny, clips)[1]
    assert model(clips, 16_000) == expected
    assert model(clips[::-1], 16_000) == expected[::-1]
    assert model(clips[5], 16_000) == [expected[5]]


def test_normalisation_and_rate_follow_the_checkpoint_unless_told(save_tiny, run_unbatched, clips):
    plain = save_tiny(feat_extract_norm="layer", extractor={"do_normalize": False, "sampling_rate": 8000})
    scaled = save_tiny(feat_extract_norm="layer")
    raw, normalised = run_unbatched(plain, clips)[1], run_unbatched(scaled, clips)[1]
    assert raw != normalised
    assert Wav2Vec2(plain)(clips, 8000) == raw
    assert Wav2Vec2(plain, normalize=True)(clips, 8000) == normalised
    model = Wav2Vec2(scaled)
    assert (model.raw()(clips, 16_000), model(clips, 16_000)) == (raw, normalised)
    assert model.raw()._checkpoint is model._checkpoint
    signature = f"model:{scaled}@{model.fingerprint[:7]}|precision:float32|waveform:raw"
    assert model.raw().signature == signature != model.signature


def test_other_rates_are_resampled(model, clips):
    assert model(clips, 44_100) == model([resample(clip, 44_100, 16_000) for clip in clips], 16_000)


def test_padded_tensors_and_pcm(model, clips):
    padded = torch.full((len(clips), 1, 40_000), torch.nan)
    for row, clip in zip(padded, clips, strict=True):
        row[0, : len(clip)] = torch.tensor(clip)
    assert model(padded.requires_grad_(), 16_000, lengths=list(map(len, clips))) == model(clips, 16_000)
    pcm = (clips[5] * 4000).astype(np.int16)
    assert model.raw()(pcm, 16_000) == model.raw()(pcm / 32768, 16_000)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_clips_without_a_frame_give_no_text(model, clips, rate):
    assert model([clips[5][:399], clips[5], clips[5][:0]], rate) == ["", *model(clips[5], rate), ""]
    assert model(clips[5][:1], rate) == [""]


def test_a_long_clip_takes_bounded_memory(model):
    pcm = np.tile(np.random.default_rng(0).integers(-9000, 9000, 48_000, np.int16), 300)
    model(pcm[:48_000], 48_000)
    tracemalloc.start()
    (text,) = model(pcm, 48_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pcm.nbytes or model.device != "cpu"
    assert len(text) == pytest.approx(10 * len(model(pcm[: 30 * 48_000], 48_000)[0]), rel=0.05)


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError(), *(RuntimeError(f"cuFFT error: CUFFT_{e}") for e in ("ALLOC_FAILED", "INTERNAL_ERROR"))],
)
def test_running_out_of_memory_shrinks_the_batch(model, clips, monkeypatch, error):
    kind = type(model._checkpoint.network)
    expected, logits, limit = model(clips, 16_000), kind.compute_logits, 34_000

    def run_with_limit(network, batch, **options):
        if sum(map(len, batch)) > limit:
            raise error
        return logits(network, batch, **options)

    monkeypatch.setattr(kind, "compute_logits", run_with_limit)
    assert model(clips, 16_000) == expected
    limit = 30_000
    with pytest.raises(FfasError, match="even one clip"):
        model(clips, 16_000)


def test_a_pickle_holds_settings_only(tiny, clips, monkeypatch):
    monkeypatch.chdir(tiny.parent)
    model = Wav2Vec2(tiny.name, precision="bfloat16").raw()
    pickled = pickle.dumps(model)
    monkeypatch.undo()
    assert len(pickled) < 1000
    copy = pickle.loads(pickled)
    assert (copy.signature, copy(clips, 16_000)) == (model.signature, model(clips, 16_000))


def test_a_directorys_fingerprint_follows_its_content_alone(tiny, save_tiny):
    assert Wav2Vec2(save_tiny()).fingerprint == Wav2Vec2(tiny).fingerprint
    changes = {"layer_norm_eps": 0.1}, {"tokenizer": {"do_lower_case": True}}, {"extractor": {"sampling_rate": 8000}}
    directorys = [tiny, *(save_tiny(**change) for change in changes)]
    assert len({Wav2Vec2(directory).fingerprint for directory in directorys}) == len(directorys)


def test_a_directory_overwritten_after_loading_mixes_with_no_old_result(save_tiny, clips, tmp_path):
    from safetensors.torch import load, save

    def score_clip(model, **options):
        return evaluate(clips[5], clips[5], sample_rate=16_000, metrics="asr_cer", transcriber=model, **options)

    directory, journal = save_tiny(), tmp_path / "journal"
    old = Wav2Vec2(directory)
    weights = load((directory / "model.safetensors").read_bytes())
    weights["lm_head.weight"] *= -1
    (directory / "model.safetensors").write_bytes(save(weights, {"format": "pt"}))
    models = old, Wav2Vec2(directory)
    texts = [score_clip(model, journal=journal)["estimate_text"][0] for model in models]
    assert texts == [model(clips[5], 16_000)[0] for model in models]
    assert texts[0] != texts[1]
    with pytest.raises(FfasError, match="has changed since"):
        pickle.loads(pickle.dumps(old))(clips[5], 16_000)


def test_nothing_is_printed_and_torch_is_left_alone(tiny, clips, capfd):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    Wav2Vec2(tiny)(clips, 16_000)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-np.inf, "infinite"), (1e30, "beyond")])
def test_unusable_samples_name_their_clip(model, value, cause):
    with pytest.raises(InputError, match=rf"audio\[1\] has .*{cause}"):
        model([np.zeros(900), np.array([0, value, 0])], 16_000)


def test_overflow_is_an_error_for_the_clip_that_causes_it(save_tiny, clips):
    model = Wav2Vec2(save_tiny(feat_extract_norm="layer"), precision="float16", normalize=False)
    with pytest.raises(InputError, match=r"audio\[1\] .* float16"):
        model([clips[5], clips[3] * 1e9, clips[2]], 16_000)


def test_several_channels_are_refused(model):
    with pytest.raises(InputError, match="several channels"):
        model(np.zeros((3, 2, 900)), 16_000)


@pytest.mark.parametrize(
    "options",
    [{"precision": "int8"}, {"device": "gpu"}, {"device": "cuda:99"}, {"batch_seconds": 0}, {"normalize": "no"}],
)
def test_bad_options_are_named(tiny, options):
    with pytest.raises(FfasError, match=f"^{next(iter(options))} "):
        Wav2Vec2(tiny, **options)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"add_adapter": True}, "add_adapter"),
        ({"adapter_attn_dim": 4, "do_stable_layer_norm": True}, "adapter_attn_dim"),
        ({"hidden_act": "relu"}, "hidden_act"),
        ({"kind": "Wav2Vec2ForPreTraining"}, "no weights for lm_head"),
    ],
)
def test_unsupported_checkpoints_are_refused(save_tiny, settings, cause):
    with pytest.raises(InputError, match=cause):
        Wav2Vec2(save_tiny(**settings))


@pytest.mark.parametrize("damaged", ["config.json", "model.safetensors", "vocab.json"])
def test_a_damaged_checkpoint_gets_one_sentence(tiny, tmp_path, damaged):
    directory = shutil.copytree(tiny, tmp_path / "model")
    for damage in (lambda path: path.write_bytes(path.read_bytes()[:40])), (lambda path: path.unlink()):
        damage(directory / damaged)
        with pytest.raises(InputError, match=r"^model .* could not be loaded .*give a directory.*$"):
            Wav2Vec2(directory)


@pytest.mark.parametrize("name", ["absent", "model.safetensors"])
def test_a_path_must_be_a_directory(tiny, name):
    with pytest.raises(InputError, match="is not a directory"):
        Wav2Vec2(tiny / name)


def test_a_missing_extra_is_named(tiny, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(MissingExtraError, match=r"\[asr\]"):
        Wav2Vec2(tiny)


def test_importing_the_package_does_not_import_torch():
    script = "import sys, ffas_fast.asr; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
