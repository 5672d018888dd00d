"""Released checkpoints, and the same architectures with random weights for machines that cannot download them."""

import json
import string
from pathlib import Path

import torch
import transformers

_LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096}
_LARGE |= {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
# By name: the released checkpoint, its class, and the settings that differ from that class's defaults.
CTC_MODELS = {
    "wav2vec2-base": ("facebook/wav2vec2-base-960h", "Wav2Vec2ForCTC", {}),
    "wav2vec2-large": ("facebook/wav2vec2-large-960h-lv60-self", "Wav2Vec2ForCTC", _LARGE),
    "hubert-large": ("facebook/hubert-large-ls960-ft", "HubertForCTC", _LARGE),
}
# By name: the width and the layer count of both the encoder and the decoder.
WHISPER_MODELS = {"whisper-tiny": (384, 4), "whisper-base": (512, 6), "whisper-small": (768, 12)}
RANDOM_WHISPER_TOKENS = 28
"""Random weights never end a transcript, so it ends at this length, which is that of an average clip's."""


def get_checkpoint_name(model):
    return CTC_MODELS[model][0] if model in CTC_MODELS else f"openai/{model}"


def save_random_checkpoint(model, directory):
    torch.manual_seed(0)
    if model in CTC_MODELS:
        _save_ctc(*CTC_MODELS[model][1:], directory)
    else:
        _save_whisper(*WHISPER_MODELS[model], directory)


def _save_ctc(class_name, settings, directory):
    model_class = getattr(transformers, class_name)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model_class(model_class.config_class(**settings)).save_pretrained(directory)
    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", "'", *string.ascii_uppercase]
    vocabulary = Path(directory, "vocab.json")
    vocabulary.write_text(json.dumps({token: index for index, token in enumerate(tokens)}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(vocabulary))
    transformers.Wav2Vec2Processor(transformers.Wav2Vec2FeatureExtractor(), tokenizer).save_pretrained(directory)


def _save_whisper(width, layer_count, directory):
    names = "endoftext", "startoftranscript", "en", "translate", "transcribe", "startofprev", "notimestamps"
    special = [f"<|{name}|>" for name in names]
    ids = {token: index for index, token in enumerate([*map(str, range(50_357)), *special])}
    end, start, english, translate, transcribe, _, no_timestamps = map(ids.get, special)
    tokens = {"bos_token_id": end, "eos_token_id": end, "pad_token_id": end, "decoder_start_token_id": start}
    sizes = {"layers": layer_count, "attention_heads": width // 64, "ffn_dim": 4 * width}
    sizes = {f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()}
    config = transformers.WhisperConfig(
        d_model=width, **sizes, **tokens, begin_suppress_tokens=None, max_target_positions=RANDOM_WHISPER_TOKENS
    )
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model = transformers.WhisperForConditionalGeneration(config)
    model.generation_config = transformers.GenerationConfig(
        **tokens,
        max_length=RANDOM_WHISPER_TOKENS,
        is_multilingual=True,
        lang_to_id={"<|en|>": english},
        task_to_id={"translate": translate, "transcribe": transcribe},
        no_timestamps_token_id=no_timestamps,
        suppress_tokens=list(range(end, config.vocab_size)),
    )
    model.save_pretrained(directory)
    transformers.WhisperFeatureExtractor().save_pretrained(directory)
    transformers.WhisperTokenizer(vocab=ids, merges=[], additional_special_tokens=special[1:]).save_pretrained(
        directory
    )
