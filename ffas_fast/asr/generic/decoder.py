"""What CTC decoding and generation share: a checkpoint's processor, and clips' inputs combined into a batch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor

from ffas_fast.asr import loading
from ffas_fast.asr.backend import Backend
from ffas_fast.asr.windows import Window


class Example(NamedTuple):
    """What the processor gives for one window alone, so that no feature depends on the batch."""

    inputs: Mapping[str, Any]
    seconds: float


class Output(NamedTuple):
    tokens: NDArray[np.int64]
    """`OVERFLOW` where the logits were not finite."""
    logits: Tensor | None = None
    is_runaway: bool = False
    """Decoding was stopped because the model would not end its output."""


class Decoder(ABC):
    min_length_ratio: float
    """On a CPU, a batch's shortest window relative to its longest. Beyond it, padding costs more than it saves."""

    def __init__(self, source: str, config: Any, model_class: Any, **tokenizer_options: Any) -> None:
        self._model_class = model_class
        self.extractor = transformers.AutoFeatureExtractor.from_pretrained(source, trust_remote_code=False)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(
            source, config=config, trust_remote_code=False, **tokenizer_options
        )
        # Without its files, transformers makes a tokenizer of special tokens alone, which would write no text.
        if set(self.tokenizer.get_vocab()) <= set(self.tokenizer.all_special_tokens):
            raise ValueError("its tokenizer is missing")
        self.sample_rate: int = self.extractor.sampling_rate
        self.settings: dict[str, str] = {}
        """What the signature names, besides the precision."""

    def read_model(self, name: str, source: str, config: Any, dtype: torch.dtype) -> Any:
        # transformers would run the base model without its adapter.
        if not find_spec("peft") and loading.find_file(source, "adapter_config.json"):
            raise ImportError("its LoRA adapter requires peft")
        return loading.read_model(self._model_class, source, config, name, dtype)

    def describe_processor(self, model: Any) -> list[Any]:
        """All that decides the text besides the model's config and weights, as plain values."""
        cleanup = self.tokenizer.clean_up_tokenization_spaces
        return [self.extractor.to_json_string(), self.tokenizer.get_vocab(), cleanup]

    def prepare_example(self, samples: NDArray[np.float32]) -> Example:
        return Example(self._extract_inputs(samples), len(samples) / self.sample_rate)

    def _extract_inputs(self, samples: NDArray[np.float32]) -> Mapping[str, Any]:
        inputs: Mapping[str, Any] = self.extractor(
            samples, sampling_rate=self.sample_rate, return_tensors="pt", return_attention_mask=True
        )
        return inputs

    @abstractmethod
    def attach_model(self, model: Any, backend: Backend) -> None:
        """Take the model, on its device. The methods below need it."""

    @abstractmethod
    def split_clip(self, clip: int, samples: NDArray[Any], sample_rate: int) -> list[Window]: ...

    @abstractmethod
    def run_batch(self, examples: Sequence[Example], *, is_probe: bool = False) -> list[Output]:
        """With `is_probe`, outputs have logits, and generation stops after a few tokens."""

    @abstractmethod
    def decode_text(self, windows: Sequence[Window], tokens: Sequence[NDArray[np.int64]]) -> str: ...


def collate_inputs(examples: Sequence[Example], backend: Backend, prompt_padding: int | None = None) -> dict[str, Any]:
    """One batch on the device. Audio is padded at its end with zeros, and a prompt at its start."""
    batch = dict(examples[0].inputs)
    for key, first in batch.items():
        if not isinstance(first, Tensor):
            continue
        tensors = [example.inputs[key] for example in examples]
        if len(tensors) > 1:
            is_prompt = "input_ids" in batch and key in ("input_ids", "attention_mask")
            shape = np.max([tensor.shape for tensor in tensors], axis=0).tolist()
            value = prompt_padding if key == "input_ids" else 0
            first = torch.cat([_pad_tensor(tensor, shape, value, at_start=is_prompt) for tensor in tensors])
        batch[key] = first.to(backend.device, backend.dtype if first.is_floating_point() else None)
    return batch


def _pad_tensor(tensor: Tensor, shape: Sequence[int], value: int | None, *, at_start: bool) -> Tensor:
    widths: list[int] = []
    for axis in range(tensor.ndim - 1, 0, -1):
        width = int(shape[axis]) - tensor.shape[axis]
        widths += (width, 0) if at_start else (0, width)
    return torch.nn.functional.pad(tensor, widths, value=value)


def count_frames(model: Any, input_length: int) -> int:
    """The encoder's output frames for an input length. transformers has two names for the method."""
    method = getattr(model, "_get_subsampling_output_length", None) or model._get_feat_extract_output_lengths
    return max(int(method(torch.tensor([input_length]))), 0)


def generate_test_signal(sample_count: int) -> NDArray[np.float32]:
    """Noise whose level rises and falls like syllables."""
    envelope = 0.11 + 0.1 * np.sin(np.arange(sample_count) / 500)
    return (np.random.default_rng(sample_count).standard_normal(sample_count) * envelope).astype(np.float32)
