"""Greedy decoding with transformers' `generate`: transducers, encoder-decoders and audio language models."""

from collections.abc import Mapping, Sequence
from inspect import Parameter, signature
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor

from ffas_fast.asr import languages
from ffas_fast.asr.backend import Backend
from ffas_fast.asr.batches import OVERFLOW
from ffas_fast.asr.generic.decoder import Decoder, Example, Output, collate_inputs, count_frames, generate_test_signal
from ffas_fast.asr.windows import MAX_UNSPLIT_SECONDS, WINDOW_SECONDS, Window, split_at_pauses

INSTRUCTION = "can you transcribe the speech into a written format?"
"""For an audio language model whose processor has no transcription request of its own."""
# More than speech holds, even with a token for each byte.
_TOKENS_PER_SECOND, _EXTRA_TOKENS = 50, 256
_PROBE_TOKENS = 4
_POSITION_LIMITS = "max_target_positions", "max_text_positions", "max_position_embeddings"
_UNUSED_TOKEN = 2**31 - 1
_GREEDY = {
    "do_sample": False,
    "num_beams": 1,
    "num_return_sequences": 1,
    "forced_eos_token_id": None,  # it would hide that an output reached its limit
    "max_time": None,
    "disable_compile": True,
}


class GenerationDecoder(Decoder):
    min_length_ratio = 0.6

    def __init__(self, name: str, source: str, config: Any, model_class: Any, language: str | None) -> None:
        super().__init__(source, config, model_class)
        self._is_transducer = hasattr(config, "max_symbols_per_step")
        processor = transformers.AutoProcessor.from_pretrained(source, trust_remote_code=False)
        self._processor: Any = processor if isinstance(processor, transformers.ProcessorMixin) else None
        self._request = getattr(self._processor, "apply_transcription_request", self._processor)
        self._request_options: dict[str, Any] = {"return_tensors": "pt"}
        self._generate_options: dict[str, Any] = {}
        parameters = signature(self._request).parameters if self._request else {}
        if self._request is not self._processor:
            available = {"model_id": name, "format": "wav", "sampling_rate": self.sample_rate}
            self._request_options = {key: value for key, value in available.items() if key in parameters}
        elif (audio_token := getattr(self._processor, "audio_token", None)) and not config.is_encoder_decoder:
            message = {"role": "user", "content": audio_token + INSTRUCTION}
            self._request_options["text"] = self.tokenizer.apply_chat_template(
                [message], tokenize=False, add_generation_prompt=True
            )
        else:
            self._request_options["sampling_rate"] = self.sample_rate

        if parameter := parameters.get("language") or parameters.get("source_language"):
            self._set_request_language(name, parameter, language)
        elif "tgt_lang" in signature(model_class.generate).parameters:
            codes = transformers.GenerationConfig.from_pretrained(source).text_decoder_lang_to_code_id
            code = languages.choose_language(language, codes, name)
            self.settings["language"] = self._generate_options["tgt_lang"] = code
        else:
            languages.check_model_card(language, source, name)

    def _set_request_language(self, name: str, parameter: Parameter, language: str | None) -> None:
        if language is not None:
            self.settings["language"] = self._request_options[parameter.name] = languages.convert_to_code(language)
        elif parameter.default in (None, "auto"):
            self.settings["language"] = "auto"
        else:  # a default such as "en" would translate other languages
            raise languages.build_missing_language_error(name)

    def describe_processor(self, model: Any) -> list[Any]:
        generation = model.generation_config.to_diff_dict() | {"transformers_version": None}
        templates = (getattr(part, "chat_template", None) for part in (self._processor, self.tokenizer))
        return [*super().describe_processor(model), generation, *templates]

    def attach_model(self, model: Any, backend: Backend) -> None:
        self._model, self._backend = model, backend
        generation = model.generation_config
        for key, value in _GREEDY.items():
            setattr(generation, key, value)
        if self._is_transducer and generation.eos_token_id is None:
            # `generate` pads the rows that have finished only if there is an end token.
            generation.eos_token_id = _UNUSED_TOKEN
        self._end_tokens = [] if generation.eos_token_id is None else np.ravel(generation.eos_token_id).tolist()
        if generation.pad_token_id is None:
            generation.pad_token_id = getattr(model.config, "blank_token_id", next(iter(self._end_tokens), None))
        self._pad_token = generation.pad_token_id
        text_config = model.config.get_text_config(decoder=True)
        self._max_positions = next(filter(None, (getattr(text_config, key, None) for key in _POSITION_LIMITS)), None)
        limits = MAX_UNSPLIT_SECONDS, WINDOW_SECONDS
        self._max_unsplit_seconds = next(filter(self._reads_whole_clip, limits), 0)
        if not self._max_unsplit_seconds:
            raise ValueError(f"its processor does not read all of a {WINDOW_SECONDS} s clip")

    def _reads_whole_clip(self, seconds: int) -> bool:
        """Whether the processor gives one sequence, which depends on the clip's last second."""
        samples = generate_test_signal(seconds * self.sample_rate)
        changed = np.concatenate([samples[: -self.sample_rate], samples[: -self.sample_rate - 1 : -1]])
        inputs, changed_inputs = self._extract_inputs(samples), self._extract_inputs(changed)
        return len(_get_prompt(inputs)) == 1 and any(
            not torch.allclose(value, changed_inputs[key], atol=1e-3)
            for key, value in inputs.items()
            if isinstance(value, Tensor) and value.is_floating_point()
        )

    def _extract_inputs(self, samples: NDArray[np.float32]) -> Mapping[str, Any]:
        if self._request is None:
            return super()._extract_inputs(samples)
        inputs: Mapping[str, Any] = self._request(audio=samples, **self._request_options)
        return inputs

    def split_clip(self, clip: int, samples: NDArray[Any], sample_rate: int) -> list[Window]:
        if len(samples) <= self._max_unsplit_seconds * sample_rate:
            return [Window(clip, 0, len(samples), 0)]
        return split_at_pauses(clip, samples, sample_rate)

    def run_batch(self, examples: Sequence[Example], *, is_probe: bool = False) -> list[Output]:
        if len(examples) > 1 and not self._end_tokens:
            raise ValueError("a model without an end token would decode padding")
        limits = [self._compute_token_limits(example) for example in examples]
        max_tokens = _PROBE_TOKENS if is_probe else max(map(min, limits))
        recorder = _StepRecorder(keep_logits=is_probe)
        result = self._model.generate(
            **collate_inputs(examples, self._backend, self._pad_token),
            **self._generate_options,
            max_new_tokens=max_tokens,
            logits_processor=transformers.LogitsProcessorList([recorder]),
        )
        tokens = getattr(result, "sequences", result)[:, recorder.prompt_length :]
        is_finite = torch.stack(recorder.is_finite, 1)[:, : tokens.shape[1]]
        outputs = [
            self._trim_output(row, *row_limits)
            for row, row_limits in zip(torch.where(is_finite, tokens, OVERFLOW).cpu().numpy(), limits, strict=True)
        ]
        if not is_probe:
            return outputs
        logits = torch.stack(recorder.logits, 1).nan_to_num(torch.nan, neginf=0)
        return [
            output._replace(logits=row[: len(output.tokens) + 1]) for output, row in zip(outputs, logits, strict=True)
        ]

    def _compute_token_limits(self, example: Example) -> tuple[int, int]:
        """The most tokens that the audio can hold, and the most that the model has positions for."""
        if self._is_transducer:
            frame_count = count_frames(self._model.encoder, example.inputs["input_features"].shape[1])
            step_count = self._model.config.max_symbols_per_step * frame_count - 1
            return step_count, step_count
        audio_limit = round(_TOKENS_PER_SECOND * example.seconds) + _EXTRA_TOKENS
        if self._max_positions is None:
            return audio_limit, audio_limit
        return audio_limit, self._max_positions - _get_prompt(example.inputs).shape[1]

    def _trim_output(self, row: NDArray[np.int64], audio_limit: int, position_limit: int) -> Output:
        limit = min(audio_limit, position_limit)
        row = row[:limit]
        if len(ends := np.flatnonzero(np.isin(row, self._end_tokens))):
            return Output(row[: ends[0]])
        if len(row) < limit or row[-1] == OVERFLOW or (self._is_transducer and row[-1] == self._pad_token):
            return Output(row)
        if limit < audio_limit and not _ends_in_cycle(row):
            raise ValueError(f"its transcript exceeds the model's limit of {limit} tokens, so split it")
        return Output(row, is_runaway=True)

    def decode_text(self, windows: Sequence[Window], tokens: Sequence[NDArray[np.int64]]) -> str:
        # Some models write a language tag or an introduction before the transcript, and their processors remove it.
        parameters = signature(self._processor.decode).parameters if self._processor else {}
        available = {"return_format": "transcription_only", "strip_prefix": True}
        options = {key: value for key, value in available.items() if key in parameters}
        decode = self._processor.decode if options else self.tokenizer.decode
        if self._is_transducer:
            options["group_tokens"] = False
        texts = (decode([row.tolist()], skip_special_tokens=True, **options)[0].strip() for row in tokens if len(row))
        return " ".join(filter(None, texts))


class _StepRecorder:
    """A logits processor that changes nothing."""

    def __init__(self, *, keep_logits: bool) -> None:
        self._keep_logits, self.prompt_length = keep_logits, 0
        self.is_finite: list[Tensor] = []
        self.logits: list[Tensor] = []

    def __call__(self, tokens: Tensor, logits: Tensor) -> Tensor:
        if not self.is_finite:
            self.prompt_length = tokens.shape[1]
        self.is_finite.append(logits.amax(1).isfinite())
        if self._keep_logits:
            self.logits.append(logits.clone())
        return logits


def _get_prompt(inputs: Mapping[str, Any]) -> Tensor:
    """Without a prompt from the processor, `generate` starts from one token."""
    prompt: Tensor = inputs.get("input_ids", inputs.get("decoder_input_ids", torch.zeros(1, 1)))
    return prompt


def _ends_in_cycle(tokens: NDArray[np.int64]) -> bool:
    """Whether the second half of `tokens` is one sequence, repeated."""
    tail = tokens[len(tokens) // 2 :]
    return any(np.array_equal(tail[period:], tail[:-period]) for period in range(1, len(tail) // 2 + 1))
