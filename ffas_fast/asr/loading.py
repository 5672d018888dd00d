"""Finding a checkpoint and reading it with transformers: quietly, on the CPU, and with errors of one sentence."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError
from transformers.utils.hub import cached_file

from ffas_fast.asr.backend import Backend, is_out_of_memory
from ffas_fast.asr.torch_settings import share_across_threads, suspend_default_device
from ffas_fast.errors import FfasError, InputError

_TRAINING_ONLY = "masked_spec_embed"
_INCIDENTAL = {"_name_or_path", "transformers_version"}
# How long to wait for huggingface.co, with and without a cached copy to use instead.
_HUB_SECONDS_IF_CACHED, _HUB_SECONDS = 3, 30
_MAX_HUB_SECONDS = 86_400


class LoadError(InputError):
    """A checkpoint's files are missing, damaged or unreachable."""


def read_checkpoint[T](name: str, read: Callable[[str], T]) -> T:
    """Call `read` with what to give transformers: `name`, or its cached directory if the hub does not answer in time.

    transformers would retry an unreachable hub for minutes, so the hub is tested here first.
    """
    if Path(name).is_dir():
        return read(name)
    if cached := _find_cached_directory(name):
        try:
            _request_config_metadata(name, _HUB_SECONDS_IF_CACHED)
        except InputError:
            # Only reading shows whether the cache has every file that this model and language need.
            with suppress(LoadError):
                return read(str(cached))
        else:
            return read(name)
    _request_config_metadata(name, _HUB_SECONDS)
    return read(name)


def find_file(source: str, filename: str) -> Path | None:
    """An optional file of a checkpoint, downloaded if necessary."""
    # A mirror of the hub may report a missing file in a way that counts as a connection error.
    path = cached_file(
        source, filename, _raise_exceptions_for_missing_entries=False, _raise_exceptions_for_connection_errors=False
    )
    return Path(path) if path else None


def read_model(kind: Any, source: str, config: Any, name: str, dtype: torch.dtype = torch.float32) -> Any:
    """The model on the CPU. A checkpoint's choice of attention may need packages that are not installed."""
    model, report = kind.from_pretrained(
        source, config=config, dtype=dtype, attn_implementation=None, trust_remote_code=False, output_loading_info=True
    )
    # transformers fills missing weights with random numbers, which would transcribe nonsense.
    if missing := {key for key in report["missing_keys"] if not key.endswith(_TRAINING_ONLY)}:
        raise InputError(f"model {name!r} has no weights for {min(missing)}: choose one fine-tuned for recognition")
    return model


def compute_fingerprint(name: str, model: Any, *settings: object) -> str:
    """The commit on huggingface.co, or a hash of what is in memory: a directory may have changed since it was read."""
    if not Path(name).is_dir() and (cached := _find_cached_directory(name)):
        return cached.name
    config = {key: value for key, value in model.config.to_dict().items() if key not in _INCIDENTAL}
    digest = hashlib.sha256(json.dumps([config, *settings], sort_keys=True).encode())
    for key, weights in sorted(model.state_dict().items()):
        if not key.endswith(_TRAINING_ONLY):
            digest.update(weights.contiguous().view(-1).view(torch.uint8).numpy())
    return digest.hexdigest()


def build_unsupported_error(name: str, reason: str) -> InputError:
    return InputError(f"model {name!r} is not supported, because {reason}: wrap it in a function, as MODULE:FUNCTION")


def summarize_error(error: Exception) -> str:
    """The first sentence of a library's error."""
    return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".") or type(error).__name__


@contextmanager
def translate_load_errors(name: str) -> Iterator[None]:
    """Let transformers print nothing, draw none of the program's random numbers, and fail in one sentence."""
    try:
        with (
            silence_transformers(),
            _disable_conversion(),
            _limit_hub_timeout(),
            suspend_default_device(),
            torch.random.fork_rng(devices=[]),
        ):
            yield
    except FfasError:
        raise
    except Exception as error:  # the hub, JSON, safetensors and pickle each have errors of their own
        if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
            raise InputError(
                f"model {name!r} is gated: accept its terms at huggingface.co/{name}, then run `hf auth login`"
            ) from error
        if isinstance(error, ImportError):
            raise InputError(f"model {name!r} needs a package that is missing ({summarize_error(error)})") from error
        raise LoadError(
            f"model {name!r} could not be loaded ({summarize_error(error)}): check its name and your connection to "
            "huggingface.co, or give a directory that holds a model and its processor"
        ) from error


@contextmanager
def translate_out_of_memory(name: str, backend: Backend) -> Iterator[None]:
    """Around the copying of a model to its device."""
    try:
        with suspend_default_device():
            yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise FfasError(f"model {name!r} does not fit on {backend.device}: free memory or use the CPU") from None


@share_across_threads
def silence_transformers() -> Iterator[None]:
    logging: Any = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@share_across_threads
def _disable_conversion() -> Iterator[None]:
    """For `.bin` weights, transformers would start a thread that asks the hub to convert them and downloads those."""
    variable = "DISABLE_SAFETENSORS_CONVERSION"
    before = os.environ.get(variable)
    os.environ[variable] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ[variable]
        else:
            os.environ[variable] = before


@share_across_threads
def _limit_hub_timeout() -> Iterator[None]:
    """The hub's HTTP client raises OverflowError for an HF_HUB_ETAG_TIMEOUT that is meant as "wait forever"."""
    timeout = constants.HF_HUB_ETAG_TIMEOUT
    constants.HF_HUB_ETAG_TIMEOUT = min(timeout, _MAX_HUB_SECONDS)
    try:
        yield
    finally:
        constants.HF_HUB_ETAG_TIMEOUT = timeout


def _request_config_metadata(name: str, timeout: float) -> None:
    with translate_load_errors(name):
        get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=timeout)


def _find_cached_directory(name: str) -> Path | None:
    """The hub's cache keeps each commit's files in a directory named after it."""
    path = try_to_load_from_cache(name, "config.json")
    return Path(path).parent if isinstance(path, str) else None
