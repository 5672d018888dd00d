"""Small random checkpoints for the generic backend, and transformers' own transcripts of each clip alone."""

import json
import string

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models

from ffas_fast.asr.generic.generation import INSTRUCTION

SPECIAL_TOKENS = ["<unk>", "<s>", "</s>", "<pad>", "<|AUDIO|>", "<|audio_bos|>", "<|audio_eos|>", "<blank>"]
TOKENS = [*SPECIAL_TOKENS, *string.ascii_lowercase]
START, END, PAD, AUDIO, BLANK = map(TOKENS.index, ["<s>", "</s>", "<pad>", "<|AUDIO|>", "<blank>"])
LAYERS = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
CONFORMER = LAYERS | {"subsampling_conv_channels": 4}
ADAPTER_TOKENS = {"eng": "ETAON", "deu": "äöüßenis", "srp-script_latin": "čćž", "srp-script_cyrillic": "жћч"}


def create_tokenizer(tokenizer_class=transformers.TokenizersBackend):
    backend = Tokenizer(models.BPE({token: index for index, token in enumerate(TOKENS)}, [], unk_token="<unk>"))
    backend.decoder = decoders.Fuse()
    names = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}
    return tokenizer_class(tokenizer_object=backend, extra_special_tokens=SPECIAL_TOKENS[4:], **names)


@torch.no_grad()
def create_model(model_class, config):
    torch.manual_seed(0)
    model = model_class(config)
    for weights in model.parameters():
        # Unit gain and small biases keep the output dependent on the audio.
        weights += torch.randn_like(weights) * (weights[0].numel() ** -0.5 if weights.ndim > 1 else 0.02)
    return model


def create_parakeet_processor(**options):
    tokenizer = create_tokenizer(transformers.ParakeetTokenizer)
    return transformers.ParakeetProcessor(transformers.ParakeetFeatureExtractor(), tokenizer, **options)


def create_feature_ctc():
    config = transformers.ParakeetCTCConfig(vocab_size=len(TOKENS), encoder_config=CONFORMER, pad_token_id=PAD)
    return create_model(transformers.ParakeetForCTC, config), create_parakeet_processor()


def create_transducer(model_class):
    config = model_class.config_class(
        vocab_size=len(TOKENS),
        encoder_config=CONFORMER,
        decoder_hidden_size=16,
        num_decoder_layers=1,
        max_symbols_per_step=3,
        pad_token_id=PAD,
        blank_token_id=BLANK,
    )
    model = create_model(model_class, config)
    with torch.no_grad():
        model.joint.head.bias[BLANK] += 0.5
        model.joint.head.bias[len(TOKENS) : len(TOKENS) + 1] -= 2  # a duration of 0 can repeat without end
    duration_ids = list(range(len(TOKENS), model.joint.head.out_features))
    model.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=BLANK, pad_token_id=PAD, suppress_tokens=duration_ids or None
    )
    return model, create_parakeet_processor()


def create_generation_config(**options):
    """`max_length` is shorter than the transcripts, which the length penalty ends after 20 to 40 tokens."""
    return transformers.GenerationConfig(
        eos_token_id=END,
        pad_token_id=PAD,
        max_length=8,
        min_new_tokens=20,
        exponential_decay_length_penalty=(20, 1.5),
        suppress_tokens=[index for index in range(len(SPECIAL_TOKENS)) if index != END],
        **options,
    )


def create_encoder_decoder():
    sizes = {
        f"{side}_num_{part}": 2 for side in ("encoder", "decoder") for part in ("attention_heads", "hidden_layers")
    }
    config = transformers.MoonshineConfig(vocab_size=len(TOKENS), hidden_size=16, intermediate_size=24, **sizes)
    model = create_model(transformers.MoonshineForConditionalGeneration, config)
    model.generation_config = create_generation_config(decoder_start_token_id=START)
    extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=False, return_attention_mask=True)
    return model, transformers.Wav2Vec2Processor(extractor, create_tokenizer())


def create_audio_language_model():
    """Its processor truncates audio at 30 s."""
    encoder = {
        "d_model": 8,
        "encoder_layers": 1,
        "encoder_attention_heads": 1,
        "encoder_ffn_dim": 8,
        "num_mel_bins": 80,
    }
    text = LAYERS | {"model_type": "qwen2", "vocab_size": len(TOKENS), "num_key_value_heads": 2}
    config = transformers.Qwen2AudioConfig(audio_config=encoder, text_config=text, audio_token_index=AUDIO)
    model = create_model(transformers.Qwen2AudioForConditionalGeneration, config)
    model.generation_config = create_generation_config()
    tokenizer = create_tokenizer()
    tokenizer.chat_template = "{{ messages[0].content }}<s>"
    extractor = transformers.WhisperFeatureExtractor()
    return model, transformers.Qwen2AudioProcessor(extractor, tokenizer, chat_template=tokenizer.chat_template)


GENERIC_MODELS = {
    "feature CTC": create_feature_ctc,
    "RNNT": lambda: create_transducer(transformers.ParakeetForRNNT),
    "TDT": lambda: create_transducer(transformers.ParakeetForTDT),
    "encoder-decoder": create_encoder_decoder,
    "audio language model": create_audio_language_model,
}


def add_language_adapters(directory):
    """Make a Wav2Vec2 checkpoint with `adapter_attn_dim` multilingual, in the layout of MMS."""
    vocabularies = {
        code: {token: index for index, token in enumerate(["<pad>", "<s>", "</s>", "<unk>", "|", *letters])}
        for code, letters in ADAPTER_TOKENS.items()
    }
    adapters = transformers.Wav2Vec2ForCTC.from_pretrained(directory)._get_adapters()
    for code, vocabulary in vocabularies.items():
        shapes = {key: (len(vocabulary), *x.shape[1:]) if "lm_head" in key else x.shape for key, x in adapters.items()}
        weights = {key: 0.3 * torch.randn(shape) for key, shape in shapes.items()}
        save_file(weights, directory / f"adapter.{code}.safetensors")
    (directory / "vocab.json").write_text(json.dumps(vocabularies))
    transformers.Wav2Vec2CTCTokenizer(str(directory / "vocab.json"), target_lang="eng").save_pretrained(directory)
    return directory


@torch.inference_mode()
def transcribe_alone(model, processor, clip):
    """The calls that transformers documents for each kind of model."""
    if hasattr(processor, "audio_token"):
        inputs = processor(text=f"<|AUDIO|>{INSTRUCTION}<s>", audio=clip, return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=100)[:, inputs["input_ids"].shape[1] :]
        return processor.batch_decode(tokens, skip_special_tokens=True)[0]
    inputs = processor(audio=clip, sampling_rate=16_000, return_tensors="pt")
    if isinstance(model, transformers.ParakeetForCTC):
        return processor.tokenizer.batch_decode(model.generate(**inputs))[0]
    if hasattr(model, "joint"):
        tokens = model.generate(**inputs).sequences
        return processor.batch_decode(tokens, skip_special_tokens=True, group_tokens=False)[0]
    return processor.batch_decode(model.generate(**inputs, max_new_tokens=100), skip_special_tokens=True)[0]
