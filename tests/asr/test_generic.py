"""Checkpoints that run on transformers' own forward pass."""

import json
import pickle
import shutil
from functools import cache

import numpy as np
import pytest

from ffas_fast.asr import Transcriber
from ffas_fast.asr.transcriber import check_model
from ffas_fast.errors import FfasError, InputError

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from ffas_fast.asr import backend  # noqa: E402
from tests.asr.architectures import DEVICES, generate_noise  # noqa: E402
from tests.asr.generic_checkpoints import GENERIC_MODELS, add_language_adapters, transcribe_alone  # noqa: E402

CLIPS = generate_noise(0.93, 1.04, 0.5, 0.5, 1.1, 0.16)
LAYER_NORM = {"feat_extract_norm": "layer", "do_stable_layer_norm": True}
SEW = {"kind": "SEWForCTC", "conv_kernel": (10, 3, 3, 3, 3, 2, 2), "conv_stride": (5, 2, 2, 2, 2, 2, 2)}


@pytest.fixture(scope="module")
def get_checkpoint(tmp_path_factory):
    @cache
    def save(kind):
        directory, (model, processor) = tmp_path_factory.mktemp("generic"), GENERIC_MODELS[kind]()
        model.save_pretrained(directory)
        processor.save_pretrained(directory)
        return directory, model.eval(), transformers.AutoProcessor.from_pretrained(directory)

    return save


@pytest.fixture(scope="module")
def mms(save_tiny):
    return add_language_adapters(save_tiny(adapter_attn_dim=4, **LAYER_NORM))


def record_batch_sizes(model, monkeypatch, max_size=np.inf):
    decoder, sizes = model._checkpoint._decoder, []

    def run_batch(examples):
        if len(examples) > max_size:
            raise torch.OutOfMemoryError
        sizes.append(len(examples))
        return type(decoder).run_batch(decoder, examples)

    monkeypatch.setattr(decoder, "run_batch", run_batch)
    return sizes


def copy_with_settings(source, target, filename, **settings):
    path = shutil.copytree(source, target, dirs_exist_ok=True) / filename
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))
    return target


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", GENERIC_MODELS)
def test_a_batch_gives_transformers_text_for_each_clip_alone(get_checkpoint, kind, device, monkeypatch, capfd):
    directory, *reference = get_checkpoint(kind)
    expected = [transcribe_alone(*reference, clip) for clip in CLIPS]
    assert len(set(expected)) > 2
    capfd.readouterr()
    state, model = torch.get_rng_state(), Transcriber(directory, device=device)
    sizes = record_batch_sizes(model, monkeypatch)
    assert model([*CLIPS, CLIPS[0][:399], CLIPS[0][:0]], 16_000) == [*expected, "", ""]
    # Moonshine's group norm averages over padding, so only the two clips of equal length share a batch.
    assert max(sizes) == 2 if kind == "encoder-decoder" else max(sizes) >= 3
    assert torch.equal(torch.get_rng_state(), state)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("settings", "masks_padding"), [({}, False), (LAYER_NORM, True)])
def test_padding_follows_the_checkpoint_and_not_its_family(save_tiny, run_unbatched, settings, masks_padding):
    directory = save_tiny(kind="WavLMForCTC", extractor={"return_attention_mask": True}, **settings)
    model = Transcriber(directory)
    assert model._checkpoint.masks_padding is masks_padding
    assert model(CLIPS, 16_000) == run_unbatched(directory, CLIPS)[1]
    assert model.signature.endswith("|precision:float32|waveform:normalized")


@pytest.mark.parametrize(
    "settings", [{"add_adapter": True}, SEW, {"kind": "WavLMForCTC"}], ids=["strided", "SEW", "WavLM"]
)
def test_onednn_layers_and_clips_too_short_for_a_model(save_tiny, run_unbatched, settings, monkeypatch):
    monkeypatch.setattr(backend, "ONEDNN", True)
    directory = save_tiny(**settings)
    *texts, short_text = Transcriber(directory, device="cpu")([*CLIPS, CLIPS[0][:400]], 16_000)
    assert texts == run_unbatched(directory, CLIPS)[1]
    assert len(short_text) <= len("<unk>")


@pytest.mark.filterwarnings("ignore:.*token limit")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", ["feature CTC", "RNNT", "encoder-decoder"])
def test_half_precision_runs_at_another_rate(get_checkpoint, kind, device):
    model = Transcriber(get_checkpoint(kind)[0], device=device, precision="bfloat16")
    assert any(model(CLIPS[:2], 22_050))


def test_a_long_clip_is_joined_from_overlapping_ctc_windows(get_checkpoint):
    directory, *reference = get_checkpoint("feature CTC")
    (clip,) = generate_noise(70)
    (text,) = Transcriber(directory)(clip, 16_000)
    step = 312 * 1280  # the whole frames in 25 s
    first, middle, last = (transcribe_alone(*reference, clip[i * step :][:480_000]) for i in range(3))
    assert len(middle) > 100
    assert text.startswith(first[: len(first) * 3 // 4])
    assert middle[len(middle) // 4 : -len(middle) // 4] in text
    assert text.endswith(last[len(last) // 3 :])
    assert len(text) < len(first + middle + last)


@pytest.mark.parametrize(("kind", "seconds"), [("audio language model", 40), ("encoder-decoder", 61)])
def test_a_long_clip_is_split_at_pauses_for_generation(get_checkpoint, kind, seconds):
    directory, *reference = get_checkpoint(kind)
    (clip,) = generate_noise(seconds)
    boundaries = [int(16_000 * time) for time in (25.1, 50.2) if time < seconds]
    for boundary in boundaries:
        clip[boundary - 1600 : boundary + 1600] = 0
    expected = " ".join(transcribe_alone(*reference, part) for part in np.split(clip, boundaries))
    assert Transcriber(directory)(clip, 16_000) == [expected]


def test_a_transcript_beyond_the_models_positions_is_an_error_for_its_clip(get_checkpoint, tmp_path):
    copy_with_settings(get_checkpoint("encoder-decoder")[0], tmp_path, "config.json", max_position_embeddings=16)
    model = Transcriber(
        copy_with_settings(tmp_path, tmp_path / "copy", "generation_config.json", no_repeat_ngram_size=2)
    )
    with pytest.raises(InputError, match=r"^audio\[1\] .* limit of 15 tokens"):
        model([CLIPS[0][:0], *CLIPS[2:4]], 16_000)


def test_runaway_output_is_returned_with_a_warning_and_does_not_depend_on_the_batch(get_checkpoint, tmp_path):
    source = get_checkpoint("audio language model")[0]
    settings = {"min_new_tokens": 999, "exponential_decay_length_penalty": None}
    model = Transcriber(copy_with_settings(source, tmp_path, "generation_config.json", **settings))
    with pytest.warns(RuntimeWarning, match="stopped at its token limit"):
        texts = model(generate_noise(0.5, 0.4), 16_000)
    assert list(map(len, texts)) == [256 + 25, 256 + 20]


def test_running_out_of_memory_halves_the_batch(get_checkpoint, monkeypatch):
    model, clips = Transcriber(get_checkpoint("feature CTC")[0], batch_seconds=np.inf), generate_noise(*[0.5] * 8)
    expected, sizes = model(clips, 16_000), record_batch_sizes(model, monkeypatch, max_size=3)
    assert model(clips, 16_000) == expected
    assert sizes == [2] * 4
    record_batch_sizes(model, monkeypatch, max_size=0)
    with pytest.raises(FfasError, match="even one clip"):
        model(clips, 16_000)


@pytest.mark.parametrize("kind", ["feature CTC", "encoder-decoder"])
def test_overflow_is_an_error(get_checkpoint, kind):
    model = Transcriber(get_checkpoint(kind)[0])
    next(model._checkpoint._decoder._model.parameters()).data.fill_(torch.inf)
    with pytest.raises(InputError, match=r"audio\[1\] .* NaN or infinite"):
        model([CLIPS[0][:0], CLIPS[0]], 16_000)


def test_a_pickle_reloads_the_same_model_and_generation_settings_change_the_fingerprint(get_checkpoint, tmp_path):
    directory = get_checkpoint("encoder-decoder")[0]
    model = Transcriber(directory)
    assert pickle.loads(pickle.dumps(model))(CLIPS[0], 16_000) == model(CLIPS[0], 16_000)
    changed = copy_with_settings(directory, tmp_path, "generation_config.json", repetition_penalty=2.0)
    assert Transcriber(changed).fingerprint != model.fingerprint


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("code", ["eng", "deu"])
def test_language_chooses_the_adapter_and_its_vocabulary(mms, code, device):
    processor = transformers.AutoProcessor.from_pretrained(mms, target_lang=code)
    reference = transformers.Wav2Vec2ForCTC.from_pretrained(mms, target_lang=code, ignore_mismatched_sizes=True)
    inputs = [processor(clip, sampling_rate=16_000, return_tensors="pt") for clip in CLIPS]
    expected = [processor.decode(reference(**example).logits[0].argmax(1)) for example in inputs]
    assert any(expected)
    model = Transcriber(mms, device=device, language=code)
    assert model(CLIPS, 16_000) == expected
    assert model.signature.endswith(f"|language:{code}")


@pytest.mark.parametrize("language", ["de", "German", "de-AT"])
def test_an_adapter_is_found_by_any_spelling_of_its_language(mms, language):
    assert Transcriber(mms, language=language).signature.endswith("|language:deu")


@pytest.mark.parametrize(
    ("language", "message"),
    [(None, "multilingual.*`language`"), ("fr", "^language 'fr' .*'deu', 'eng'"), ("sr", "ambiguous.*cyrillic")],
)
def test_an_adapter_model_needs_one_of_its_languages_before_its_weights_are_read(mms, language, message):
    with pytest.raises(InputError, match=message):
        check_model(str(mms), "cpu", "float32", language, None)


@pytest.mark.parametrize(
    ("metadata", "accepted"),
    [("language: en", "English"), ("language:\n- fra\n- no", "no"), ("language: [zh-CN]", "zh")],
)
def test_a_language_that_the_model_card_does_not_list_stops(tiny, get_checkpoint, tmp_path, metadata, accepted):
    for index, source in enumerate([tiny, get_checkpoint("TDT")[0]]):
        directory = shutil.copytree(source, tmp_path / str(index))
        check_model(str(directory), "cpu", "float32", "de", None)
        (directory / "README.md").write_text(f"---\n{metadata}\n---\n")
        check_model(str(directory), "cpu", "float32", accepted, None)
        with pytest.raises(InputError, match=r"^language 'de' is not one that model"):
            Transcriber(directory, language="de")


@pytest.mark.parametrize("default", [None, "en"])
def test_a_processor_that_takes_a_language_gets_it(get_checkpoint, default, monkeypatch):
    def apply_transcription_request(self, audio, language=default):
        if language not in (None, "de"):
            raise ValueError(f"Unsupported language: {language!r}. Use another.")
        return self(text=f"<|AUDIO|>{language}", audio=audio, return_tensors="pt")

    directory, _, processor = get_checkpoint("audio language model")
    monkeypatch.setattr(type(processor), "apply_transcription_request", apply_transcription_request, raising=False)
    assert Transcriber(directory, language="German").signature.endswith("|language:de")
    with pytest.raises(InputError, match="Unsupported language: 'fr'"):
        Transcriber(directory, language="fr")
    if default:
        with pytest.raises(InputError, match="`language`"):
            Transcriber(directory)
    else:
        assert Transcriber(directory).signature.endswith("|language:auto")


@pytest.mark.parametrize("model_type", ["custom", "parakeet_ctc"])
def test_a_checkpoints_code_is_never_run(get_checkpoint, tmp_path, model_type):
    classes = "AutoConfig", "AutoModelForCTC", "AutoProcessor", "AutoFeatureExtractor"
    settings = {"model_type": model_type, "auto_map": dict.fromkeys(classes, "custom.Class")}
    directory = copy_with_settings(get_checkpoint("feature CTC")[0], tmp_path / "model", "config.json", **settings)
    (directory / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    if model_type == "custom":
        with pytest.raises(InputError, match="code from its own repository"):
            Transcriber(directory)
    else:
        assert any(Transcriber(directory)(CLIPS, 16_000))
    assert not (tmp_path / "ran").exists()


def test_a_model_that_cannot_run_gets_one_sentence(get_checkpoint, tmp_path):
    source = get_checkpoint("feature CTC")[0]
    copy_with_settings(source, tmp_path / "new", "config.json", model_type="future_asr")
    shutil.copytree(source, tmp_path / "partial", ignore=shutil.ignore_patterns("tokenizer*"))
    mismatched = shutil.copytree(source, tmp_path / "mismatched", ignore=shutil.ignore_patterns("*processor*"))
    transformers.ParakeetFeatureExtractor(feature_size=128).save_pretrained(mismatched)
    causes = {"new": "does not have its model_type", "partial": "could not be loaded", "mismatched": "test signal"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause) as caught:
            Transcriber(tmp_path / name)
        assert "\n" not in str(caught.value)
