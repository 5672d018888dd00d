import json
import pickle
import shutil

import numpy as np
import pytest
import soundfile

from ffas_fast import wer
from ffas_fast.asr import Transcriber
from ffas_fast.batch.resample import resample
from ffas_fast.errors import FfasError, InputError

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from ffas_fast.asr.backend import Backend  # noqa: E402
from ffas_fast.asr.whisper import recogniser  # noqa: E402
from ffas_fast.asr.whisper.network import TextDecoder  # noqa: E402
from ffas_fast.asr.whisper.search import GreedySearch, Request  # noqa: E402
from ffas_fast.asr.whisper.tokens import DETECT  # noqa: E402
from tests.asr.architectures import DEVICES, generate_noise  # noqa: E402

SPEECH = "1688-142285-0002", "367-130732-0000", "1998-15444-0007"


def run_pipeline(name, clips, **options):
    pipeline = transformers.pipeline("automatic-speech-recognition", str(name), device="cpu")
    options = {"num_beams": 1, "max_new_tokens": None} | options
    long = {"return_timestamps": True}
    return [
        pipeline(clip, generate_kwargs=dict(options), **long if len(clip) > 480_000 else {})["text"].strip()
        for clip in clips
    ]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("language", [None, "fr"])
def test_it_gives_the_pipelines_transcripts_in_any_batch(tiny_whisper, clips, language, device, capfd):
    clips = [clips[5], np.tile(clips[7], 30), clips[3], clips[0]]
    expected = run_pipeline(tiny_whisper, clips, language=language, task="transcribe")
    assert len(set(expected)) > 2
    capfd.readouterr()
    for batch_seconds in None, 60:
        model = Transcriber(tiny_whisper, device=device, language=language, batch_seconds=batch_seconds)
        assert model([*clips, clips[0][:0]], 16_000) == [*expected, ""]
    assert capfd.readouterr() == ("", "")
    assert model.signature.endswith(f"|precision:float32|language:{language or 'auto'}")
    assert pickle.loads(pickle.dumps(model))(clips[0], 16_000) == expected[:1]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_it_is_deterministic_in_half_precision(tiny_whisper, clips, precision, device):
    model = Transcriber(tiny_whisper, device=device, precision=precision)
    texts = model(clips[3:6], 44_100)
    assert any(texts)
    assert model([resample(clip, 44_100, 16_000) for clip in clips[3:6]], 16_000) == texts


def test_it_halves_its_batch_when_memory_runs_out_and_keeps_finished_clips(tiny_whisper, clips, monkeypatch):
    model, compute_logits, slot_counts, limit = (
        Transcriber(tiny_whisper, batch_seconds=120),
        TextDecoder.compute_logits,
        [],
        2,
    )
    expected = model(clips, 16_000)

    def run_with_limit(decoder, tokens, positions, cache, length):
        slot_counts.append(cache.audio.shape[2])
        if len(slot_counts) > 45 and slot_counts[-1] > limit:
            raise torch.OutOfMemoryError
        return compute_logits(decoder, tokens, positions, cache, length)

    monkeypatch.setattr(TextDecoder, "compute_logits", run_with_limit)
    assert model(clips, 16_000) == expected
    assert set(slot_counts) == {4, 2}
    limit = 0
    with pytest.raises(FfasError, match="even one clip"):
        model(clips, 16_000)


def test_overflow_is_an_error(tiny_whisper, clips):
    model = Transcriber(tiny_whisper, precision="float16")
    with torch.inference_mode():
        model._checkpoint._encoder._positions.fill_(torch.inf)
    with pytest.raises(InputError, match=r"audio\[1\] .* float16"):
        model([clips[0][:0], clips[3]], 16_000)


def test_the_language_and_files_are_checked_at_loading(tiny_whisper, tmp_path):
    assert Transcriber(tiny_whisper, language="French").signature.endswith("language:fr")
    with pytest.raises(InputError, match=r"^language 'de' "):
        Transcriber(tiny_whisper, language="de")
    directory = shutil.copytree(tiny_whisper, tmp_path / "model", ignore=shutil.ignore_patterns("tokenizer*", "vocab*"))
    with pytest.raises(InputError, match="could not be loaded"):
        Transcriber(directory)


def test_the_real_whisper_agrees_with_the_pipeline_and_transcribes_past_30_seconds(data):
    texts = dict(line.split("\t") for line in (data / "speech/transcripts.tsv").read_text("utf-8").splitlines())
    clips = [soundfile.read(data / f"speech/{name}.flac", dtype="float32")[0] for name in SPEECH]
    model = Transcriber("openai/whisper-tiny")
    assert model(clips, 16_000) == run_pipeline("openai/whisper-tiny", clips)
    names = sorted(texts)[:6]
    long = np.concatenate([soundfile.read(data / f"speech/{name}.flac")[0] for name in names])
    assert len(long) > 40 * 16_000
    assert wer(" ".join(map(texts.get, names)), model(long, 16_000)[0], normalize="basic") < 0.2


def copy_with_settings(source, directory, config=None, **generation):
    """A value of `...` removes its key."""
    shutil.copytree(source, directory)
    for name, changes in ("config.json", config or {}), ("generation_config.json", generation):
        settings = json.loads((directory / name).read_text()) | changes
        (directory / name).write_text(json.dumps({key: value for key, value in settings.items() if value is not ...}))
    return directory


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("plan", ["cpu", "cuda"])
def test_timestamps_endings_and_refilled_slots_follow_transformers(tiny_whisper, tmp_path, device, plan, monkeypatch):
    """Here the model often ends early or writes timestamps, in clips of one window too."""
    for table in recogniser.ENCODER_WINDOWS, recogniser.STEPS_PER_READ:
        monkeypatch.setitem(table, device, table[plan])
    model = transformers.WhisperForConditionalGeneration.from_pretrained(tiny_whisper)
    first = model.generation_config.no_timestamps_token_id + 1
    allowed = [first + offset for offset in (0, 40, 700, 900, 1100, 1300, 1500)]
    suppressed = sorted(set(range(model.config.decoder_start_token_id, first + 1501)) - set(allowed))
    settings = {"suppress_tokens": suppressed, "begin_suppress_tokens": [3, 26], "max_initial_timestamp_index": 50}
    directory = copy_with_settings(tiny_whisper, tmp_path / "model", **settings)
    model.generation_config.update(**settings, allow_custom_entries=True)
    with torch.no_grad():
        # Large positional embeddings make the tokens vary from step to step.
        random = torch.Generator().manual_seed(0)
        model.model.decoder.embed_positions.weight.normal_(0, 30, generator=random)
        model.proj_out.weight[[*allowed[2:], model.config.eos_token_id]] = 0.6 * torch.randn(6, 16, generator=random)
        model.model.decoder.layers[0].encoder_attn.out_proj.weight *= 5
    model.save_pretrained(directory)
    clips = [
        0.1 * (index + 1) * clip for index, clip in enumerate(generate_noise(64, 0.4, 30, 30.005, 7, 41, 29.97, 2))
    ]
    expected = run_pipeline(directory, clips, task="transcribe")
    assert len(set(map(len, expected))) > 4
    assert Transcriber(directory, device=device, batch_seconds=90)(clips, 16_000) == expected


OLD_FORMAT = dict.fromkeys(["lang_to_id", "task_to_id", "is_multilingual", "no_timestamps_token_id"], ...)


@pytest.mark.parametrize(
    ("settings", "language", "expected_language"),
    [
        ({"max_length": ...}, "en", "en"),
        ({"max_length": 8, "max_new_tokens": 3}, "en", "en"),
        ({"language": "french", "task": "translate"}, None, "fr"),
        ({"language": "<|fr|>"}, "en", "en"),
        ({"language": "fr"}, "auto", "auto"),
        ({"forced_decoder_ids": None}, None, "auto"),
        ({"forced_decoder_ids": [[1, 29], [2, 30]]}, None, "fr"),
        (OLD_FORMAT, "en", "en"),
        (OLD_FORMAT, None, "auto"),
    ],
)
def test_a_checkpoints_settings_never_cut_or_translate(
    tiny_whisper, tmp_path, clips, settings, language, expected_language
):
    model = Transcriber(copy_with_settings(tiny_whisper, tmp_path / "model", **settings), language=language)
    assert model.signature.endswith(f"|language:{expected_language}")
    expected = Transcriber(tiny_whisper, language=expected_language)(clips[4:6], 16_000)
    assert max(map(len, expected)) > 25
    assert model(clips[4:6], 16_000) == expected


def test_an_english_only_model_takes_no_other_language(tiny_whisper, tmp_path, clips):
    directory = copy_with_settings(
        tiny_whisper, tmp_path / "model", is_multilingual=False, lang_to_id=..., task_to_id=...
    )
    for language in None, "English", "auto":
        model = Transcriber(directory, language=language)
        assert model.signature.endswith("|language:en")
    assert model(clips[4:6], 16_000) == run_pipeline(directory, clips[4:6])
    with pytest.raises(InputError, match=r"language 'fr' .* only English"):
        Transcriber(directory, language="fr")


def test_floats_on_an_integer_scale_are_refused(tiny_whisper, clips):
    model, pcm = Transcriber(tiny_whisper), (1000 * clips[5]).astype(np.int16)
    with pytest.raises(InputError, match=r"audio\[1\] has a peak of .* 32768"):
        model([clips[4], pcm.astype(np.float32)], 16_000)
    assert model(pcm, 16_000) == model(pcm / 32_768, 16_000)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_a_step_keeps_every_tensor_on_the_device_and_reads_none(tiny_whisper, clips, dtype):
    """torch's meta device has no values to read, and refuses tensors of another device."""
    source = str(tiny_whisper)
    model = recogniser.Whisper(
        source, source, transformers.AutoConfig.from_pretrained(source), Backend(torch.device("meta"), dtype), None
    )
    with model._backend.inference_mode():
        search = GreedySearch(model._decoder, model._special, 3, model._backend)
        encoded = model._encoder(model._log_mel.transform_clips(clips[4:6]).unbind())
        requests = [Request(model._special.build_prompt(DETECT, timestamps=flag), 40) for flag in (False, True)]
        search.start_windows([0, 2], encoded, requests)
        search.move_slot(2, 1)
        search._run_step(search._state[:2], 32)
    assert (encoded.shape, encoded.dtype, encoded.device.type) == ((3000, 16), dtype, "meta")
