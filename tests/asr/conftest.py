import json

import numpy as np
import pytest

TOKENS = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ETAON'."]
TINY = {
    "vocab_size": len(TOKENS) + 2,
    "conv_dim": (8, 12, 8, 8, 8, 8, 16),
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 4,
}


@pytest.fixture(scope="session")
def save_tiny(tmp_path_factory):
    """Saves a small random checkpoint with its processor, and gives its directory."""
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")

    def save(*, kind="Wav2Vec2ForCTC", extractor=None, tokenizer=None, **settings):
        directory = tmp_path_factory.mktemp("checkpoint")
        torch.manual_seed(0)
        model_class = getattr(transformers, kind)
        model = model_class(model_class.config_class(**TINY | settings))
        with torch.no_grad():
            # Fresh biases are zero and fresh gains one, which would hide a mix-up among them.
            for weights in model.parameters():
                weights += 0.2 * torch.randn_like(weights)
            for name, statistics in model.named_buffers():
                if "running_" in name:
                    statistics += torch.rand_like(statistics)
        model.save_pretrained(directory)
        (directory / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(TOKENS)}))
        transformers.Wav2Vec2Processor(
            transformers.Wav2Vec2FeatureExtractor(**extractor or {}),
            transformers.Wav2Vec2CTCTokenizer(str(directory / "vocab.json"), **tokenizer or {}),
        ).save_pretrained(directory)
        return directory

    return save


@pytest.fixture(scope="session")
def tiny(save_tiny):
    return save_tiny()


@pytest.fixture(scope="session")
def tiny_whisper(tmp_path_factory):
    """A small random Whisper that knows two languages and writes up to 36 letters."""
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    directory = tmp_path_factory.mktemp("whisper")
    names = "endoftext", "startoftranscript", "en", "fr", "translate", "transcribe", "startofprev", "notimestamps"
    special = [f"<|{name}|>" for name in names]
    ids = {token: index for index, token in enumerate([*"abcdefghijklmnopqrstuvwxyz", *special])}
    end, start, english, french, translate, transcribe, _, no_timestamps = map(ids.get, special)
    tokens = {"bos_token_id": end, "eos_token_id": end, "pad_token_id": end, "decoder_start_token_id": start}
    sizes = {f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("layers", "attention_heads")}
    sizes |= {
        "d_model": 16,
        "encoder_ffn_dim": 24,
        "decoder_ffn_dim": 24,
        "vocab_size": len(ids) + 1501,
        "max_target_positions": 40,
    }
    torch.manual_seed(0)
    model = transformers.WhisperForConditionalGeneration(
        transformers.WhisperConfig(**sizes, **tokens, init_std=0.5, begin_suppress_tokens=None)
    )
    model.generation_config = transformers.GenerationConfig(
        **tokens,
        max_length=40,
        is_multilingual=True,
        lang_to_id={"<|en|>": english, "<|fr|>": french},
        task_to_id={"translate": translate, "transcribe": transcribe},
        no_timestamps_token_id=no_timestamps,
        # Every timestamp but the first and the last, so that random weights move through a long clip quickly.
        suppress_tokens=[*range(start, len(ids)), *range(len(ids) + 1, len(ids) + 1500)],
    )
    with torch.no_grad():
        model.proj_out.weight[len(ids) :] = 0
    model.save_pretrained(directory)
    transformers.WhisperFeatureExtractor().save_pretrained(directory)
    transformers.WhisperTokenizer(vocab=ids, merges=[], additional_special_tokens=special[1:]).save_pretrained(
        directory
    )
    return directory


@pytest.fixture(scope="session")
def run_unbatched():
    """transformers' own logits and transcripts, one clip at a time."""
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")

    def run(name, clips, *, raw=False):
        processor = transformers.Wav2Vec2Processor.from_pretrained(name)
        model = transformers.AutoModelForCTC.from_pretrained(name).eval()
        rate = processor.feature_extractor.sampling_rate
        if not raw:
            clips = [processor(clip, sampling_rate=rate).input_values[0] for clip in clips]
        with torch.inference_mode():
            logits = [model(torch.tensor(clip)[None]).logits[0] for clip in clips]
        return logits, [processor.tokenizer.decode(rows.argmax(1)) for rows in logits]

    return run


@pytest.fixture(scope="session")
def clips():
    """Noise of unequal length and level: one frame exactly, around a frame's edge, two of equal length, long."""
    random = np.random.default_rng(0)
    sizes = [400, 719, 720, 6400, 6400, 33_333, 401, 17_001]
    return [(random.normal(0.3, 1, size) * random.uniform(0.01, 1)).astype(np.float32) for size in sizes]
