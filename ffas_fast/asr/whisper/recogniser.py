"""A Whisper checkpoint, and the scheduling of clips' windows onto the search's slots."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import batched, islice
from typing import Any

import numpy as np
import transformers
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from ffas_fast.asr import loading
from ffas_fast.asr.backend import Backend, check_batch_can_shrink
from ffas_fast.asr.clips import build_overflow_error, read_windows
from ffas_fast.asr.recogniser import AUTO_LANGUAGE, Options
from ffas_fast.asr.whisper.features import TAIL_FRAMES, LogMel
from ffas_fast.asr.whisper.network import AudioEncoder, TextDecoder
from ffas_fast.asr.whisper.search import GreedySearch, Request
from ffas_fast.asr.whisper.tokens import DETECT, SpecialTokens
from ffas_fast.asr.windows import Window
from ffas_fast.batch.audio import Signals, format_item_index
from ffas_fast.errors import InputError

# A batch has this many slots, or fewer if its cache would exceed these bytes.
BATCH_CLIPS = {"cpu": 16, "cuda": 128}
BATCH_BYTES = {"cpu": 1 << 30, "cuda": 8 << 30}
# On a CPU, one window's temporaries stay in the cache, and reading the state costs nothing.
ENCODER_WINDOWS = {"cpu": 1, "cuda": 16}
STEPS_PER_READ = {"cpu": 1, "cuda": 8}
# Whisper does not normalize its input. Sums of signals can pass 1, but only samples on an integer scale pass this.
_MAX_PEAK = 32
_FRAMES_PER_TIMESTAMP = 2


@dataclass
class _Recording:
    """A clip that is being decoded, window by window."""

    clip: int
    language_token: int | None
    is_long: bool
    features: Tensor
    start_frame: int = 0
    tokens: list[int] = field(default_factory=list)


class Whisper:
    is_identified = True

    def __init__(self, name: str, source: str, config: Any, backend: Backend, language: str | None) -> None:
        if config.activation_function != "gelu":
            raise loading.build_unsupported_error(name, f"its activation_function is {config.activation_function!r}")
        self._special = SpecialTokens(name, source, config)
        self._special.choose_language(language)
        with loading.translate_load_errors(name):
            extractor = transformers.WhisperFeatureExtractor.from_pretrained(source)
            model = loading.read_model(transformers.WhisperForConditionalGeneration, source, config, name)
        self._backend, self.device, self.sample_rate = backend, str(backend.device), int(extractor.sampling_rate)
        self.fingerprint = loading.compute_fingerprint(
            name, model, extractor.to_dict(), self._special.settings, self._special.tokenizer.get_vocab()
        )
        with loading.translate_out_of_memory(name, backend), backend.inference_mode():
            self._log_mel = LogMel(extractor, backend)
            self._encoder = AudioEncoder(model.model.encoder, backend)
            # Detection needs the languages' logits, so the search suppresses those itself.
            suppressed = set(self._special.suppressed) - set(self._special.languages.values())
            self._decoder = TextDecoder(model, sorted(suppressed), backend)

    def describe_settings(self, options: Options) -> dict[str, str]:
        return {"precision": options.precision, "language": self._special.choose_language(options.language)}

    def transcribe(self, clips: Signals, sample_rate: int, options: Options) -> list[str]:
        texts = [""] * len(clips.lengths)
        recordings = self._decode_clips(clips, sample_rate, options, detect_only=False)
        decode = self._special.tokenizer.decode
        with loading.silence_transformers():
            for recording in recordings:
                texts[recording.clip] = decode(recording.tokens, skip_special_tokens=True).strip()
        return texts

    def detect_languages(self, clips: Signals, sample_rate: int, options: Options) -> list[str]:
        if not self._special.languages:
            return ["en"] * len(clips.lengths)
        codes, detected = {token: code for code, token in self._special.languages.items()}, [""] * len(clips.lengths)
        for recording in self._decode_clips(
            clips, sample_rate, replace(options, language=AUTO_LANGUAGE), detect_only=True
        ):
            detected[recording.clip] = codes[recording.language_token or DETECT]
        return detected

    def _decode_clips(self, clips: Signals, sample_rate: int, options: Options, detect_only: bool) -> list[_Recording]:
        """Out of memory, it starts the unfinished clips again with half the slots."""
        window_seconds, device_type = self._log_mel.window_samples / self.sample_rate, self._backend.device.type
        slot_count = min(BATCH_BYTES[device_type] // self._decoder.bytes_per_slot, BATCH_CLIPS[device_type])
        if options.batch_seconds:
            slot_count = int(min(options.batch_seconds / window_seconds, len(clips.lengths)))
        sizes = np.minimum(clips.lengths, round(window_seconds * sample_rate)) if detect_only else clips.lengths
        # Longest first, so that the slots empty at about the same time.
        remaining = {clip: Window(clip, 0, int(sizes[clip]), 0) for clip in np.argsort(-sizes).tolist() if sizes[clip]}
        language = self._special.choose_language(options.language)
        language_token = DETECT if language == AUTO_LANGUAGE else self._special.languages.get(language)
        finished = []
        while remaining:
            slot_count, windows = max(min(slot_count, len(remaining)), 1), list(remaining.values())
            lookahead = slot_count * window_seconds * sample_rate
            waveforms = read_windows(clips, windows, sample_rate, self.sample_rate, lookahead)
            try:
                with closing(waveforms), self._backend.inference_mode():
                    recordings = self._open_recordings(
                        clips, zip(remaining.copy(), waveforms, strict=True), language_token
                    )
                    for recording, is_finite in self._schedule(recordings, slot_count, detect_only):
                        if not is_finite:
                            raise build_overflow_error(clips, recording.clip, options.precision)
                        recording.features = recording.features.new_empty(0)
                        finished.append(recording)
                        del remaining[recording.clip]
            except RuntimeError as error:
                check_batch_can_shrink(error, slot_count, self._backend)
                slot_count //= 2
        return finished

    def _open_recordings(
        self, clips: Signals, waveforms: Iterator[tuple[int, NDArray[np.float32]]], language_token: int | None
    ) -> Iterator[_Recording]:
        """`waveforms` has the long ones first."""
        short: list[tuple[int, NDArray[np.float32]]] = []

        def flush_short_clips() -> Iterator[_Recording]:
            features = self._log_mel.transform_clips([samples for _, samples in short]).unbind() if short else ()
            yield from (
                _Recording(clip, language_token, False, rows) for (clip, _), rows in zip(short, features, strict=True)
            )
            short.clear()

        for clip, samples in waveforms:
            if (peak := max(samples.max(initial=0), -samples.min(initial=0))) > _MAX_PEAK:
                raise InputError(
                    f"audio{format_item_index(clip, clips.shape)} has a peak of {peak:,.0f}, but Whisper takes samples "
                    "from -1 to 1: divide 16-bit values by 32768, or pass them as int16"
                )
            if len(samples) > self._log_mel.window_samples:
                yield _Recording(clip, language_token, True, self._log_mel.transform_recording(samples))
            else:
                short.append((clip, samples))
                if len(short) == ENCODER_WINDOWS[self._backend.device.type]:
                    yield from flush_short_clips()
        yield from flush_short_clips()

    def _schedule(
        self, recordings: Iterator[_Recording], slot_count: int, detect_only: bool
    ) -> Iterator[tuple[_Recording, bool]]:
        """Each recording once it is decoded, and whether the model's output was finite. Free slots come last."""
        search = GreedySearch(self._decoder, self._special, slot_count, self._backend)
        device_type = self._backend.device.type
        running: dict[int, _Recording] = {}
        continued: list[_Recording] = []
        while True:
            free = [slot for slot in range(slot_count) if slot not in running]
            admitted = [*continued, *islice(recordings, len(free) - len(continued))]
            continued.clear()
            for group in batched(zip(free, admitted, strict=False), ENCODER_WINDOWS[device_type]):
                encoded = self._encoder([self._get_window(recording) for _, recording in group])
                requests = [self._build_request(recording, detect_only) for _, recording in group]
                search.start_windows([slot for slot, _ in group], encoded, requests)
                running.update(group)
            if not running:
                return
            for slot in free[len(admitted) :]:
                if slot < (last := max(running)):
                    search.move_slot(last, slot)
                    running[slot] = running.pop(last)
            for slot, result in search.advance(len(running), STEPS_PER_READ[device_type]).items():
                recording = running.pop(slot)
                if recording.language_token == DETECT:
                    recording.language_token = result.prompt[1]
                if result.is_finite and not detect_only and self._add_window(recording, result.tokens):
                    continued.append(recording)
                else:
                    yield recording, result.is_finite

    def _build_request(self, recording: _Recording, detect_only: bool) -> Request:
        prompt = self._special.build_prompt(recording.language_token, timestamps=recording.is_long)
        return Request(prompt, len(prompt) if detect_only else self._decoder.max_length)

    def _get_window(self, recording: _Recording) -> Tensor:
        """As in transformers, a recording's last window is padded with features of zero, and not with silence."""
        features, window_frames = recording.features, self._log_mel.window_frames
        if not recording.is_long and not recording.start_frame:
            return features
        if not recording.is_long:
            features = recording.features = pad(features.T, (0, window_frames - len(features)), "replicate").T
        window = features[recording.start_frame :][:window_frames]
        return pad(window, (0, 0, 0, min(TAIL_FRAMES, window_frames - len(window))))

    def _add_window(self, recording: _Recording, tokens: list[int]) -> bool:
        """Returns whether the recording has another window."""
        text_tokens, timestamp = self._special.split_window(tokens)
        recording.tokens += text_tokens
        recording.start_frame += self._log_mel.window_frames if timestamp is None else _FRAMES_PER_TIMESTAMP * timestamp
        return recording.start_frame < max(len(recording.features), self._log_mel.window_frames)
