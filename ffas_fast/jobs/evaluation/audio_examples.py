"""Players and spectrograms of the worst items, embedded in the page."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from ffas_fast.batch.audio import as_floats
from ffas_fast.errors import InputError
from ffas_fast.jobs.evaluation import spectrogram
from ffas_fast.jobs.evaluation.audio_inputs import Recording, Recordings
from ffas_fast.jobs.evaluation.items import Item
from ffas_fast.jobs.evaluation.loading import load_clip
from ffas_fast.jobs.evaluation.settings import Settings
from ffas_fast.jobs.evaluation.summary import Evaluation
from ffas_fast.jobs.reports.render import escape_html, truncate_text
from ffas_fast.jobs.running.fingerprints import Stamp, read_stamp

_EXAMPLE_SECONDS, _EXAMPLES_PER_SYSTEM, _MAX_EXAMPLES = 10, 3, 12
_MAX_BYTES = 4_000_000
_MAX_SAMPLES = 1_000_000
"""In all the tracks of one item. They fit `_MAX_BYTES`, so the first item is always shown."""
_SYSTEMS_PER_ITEM = 3
_PLAYABLE_RATES = range(3000, 384_001)


class Example(NamedTuple):
    """One of the worst items, kept for the page's players."""

    position: int
    system: int
    """The one that did badly on it."""
    item: Item
    stamps: dict[str, Stamp | None]
    """Of its files, as they were when they were scored."""


class _Excerpt(NamedTuple):
    samples: NDArray[Any]
    sample_rate: int
    note: str

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sample_rate


def select_audio_examples(evaluation: Evaluation, items: Sequence[Item], count: int) -> list[Example]:
    """Each system's worst item, then each one's second worst, and so on."""
    metric, rates = evaluation.main_metric, evaluation.results.columns["sample_rate"]
    if metric.better is None or not rates.any():
        return []
    values = evaluation.get_column(metric.name)
    ranked = np.argsort(metric.sign * values, kind="stable")[:, : count or _EXAMPLES_PER_SYSTEM]  # NaN sorts last
    system_by_item: dict[int, int] = {}
    for positions in ranked.T.tolist():
        for system, position in enumerate(positions):
            if len(system_by_item) < _MAX_EXAMPLES and not np.isnan(values[system, position]):
                system_by_item.setdefault(position, system)
    # The one sample more shows that a signal goes on.
    length = _EXAMPLE_SECONDS * (evaluation.settings.sample_rate or 0) + 1
    return [_retain_example(position, system, items[position], length) for position, system in system_by_item.items()]


def _retain_example(position: int, system: int, item: Item, length: int) -> Example:
    """Paths become absolute, and the start of each array is copied, so that a report never holds the user's batch."""
    stamps = {}

    def copy_recordings(recordings: Any) -> Any:
        if isinstance(recordings, tuple):
            return tuple(map(copy_recordings, recordings))
        if isinstance(recordings, str):
            path = str(Path(recordings).absolute())
            stamps[path] = read_stamp(path)
            return path
        return None if recordings is None else recordings[:length].copy()

    retained = Item(
        item.id, copy_recordings(item.reference), copy_recordings(item.estimates), copy_recordings(item.mixture)
    )
    return Example(position, system, retained, stamps)


def render_audio_examples(examples: Sequence[Example], evaluation: Evaluation) -> str:
    figures: list[str] = []
    for example in examples:
        figure = _render_figure(example, evaluation)
        if sum(map(len, figures)) + len(figure) > _MAX_BYTES:
            break
        figures.append(figure)
    if not figures:
        return ""
    legend = (
        f"Up to {_EXAMPLE_SECONDS} s from the start of each, before any alignment, as 16-bit WAV. An item's "
        f"spectrograms share one colour scale of {spectrogram.RANGE_DB} dB, and frequency rises linearly from 0."
    )
    if len(figures) < len(examples):
        legend += f" To keep this page small, it holds only {len(figures)} items."
    return "\n".join(["<h2>Listen to the worst items</h2>", f"<p>{legend}</p>", *figures])


def _list_tracks(example: Example, evaluation: Evaluation) -> list[tuple[str, Recording | None]]:
    """The labelled recordings of one item: its inputs, the system that did badly, and others to compare it with."""
    item, systems, metric = example.item, evaluation.systems, evaluation.main_metric
    tracks = [] if item.reference is None else _label_sources("Reference", item.reference)
    tracks += [] if item.mixture is None else _label_sources("Mixture", item.mixture)
    preferred = dict.fromkeys([example.system, systems.index(evaluation.baseline), *range(len(systems))])
    for system in sorted(list(preferred)[:_SYSTEMS_PER_ITEM]):
        estimate, value = item.estimates[system], evaluation.get_column(metric.name)[system, example.position]
        if isinstance(estimate, tuple) and (order := evaluation.get_column("permutation")[system, example.position]):
            estimate = tuple(estimate[int(source)] for source in order.split())
        score = "failed" if np.isnan(value) else f"{metric.title} {metric.format_value(value)}"
        tracks += _label_sources(f"{truncate_text(systems[system])}: {score}", estimate)
    return tracks


def _label_sources(label: str, recordings: Recordings | None) -> list[tuple[str, Recording | None]]:
    if not isinstance(recordings, tuple):
        return [(label, recordings)]
    return [(f"{label} (source {number})", recording) for number, recording in enumerate(recordings, 1)]


def _render_figure(example: Example, evaluation: Evaluation) -> str:
    tracks, excerpts, reasons = _list_tracks(example, evaluation), {}, {}
    for index, (_, recording) in enumerate(tracks):
        if isinstance(recording, str) and read_stamp(recording) != example.stamps[recording]:
            reasons[index] = "the file has changed since it was scored"
            continue
        try:
            excerpts[index] = _load_excerpt(recording, evaluation.settings, _MAX_SAMPLES // len(tracks))
        except InputError as error:
            reasons[index] = str(error)
    images = spectrogram.render_images(
        [
            spectrogram.compute_levels(excerpt_item.samples, excerpt_item.sample_rate)
            for excerpt_item in excerpts.values()
        ]
    )
    longest = max((excerpt_item.seconds for excerpt_item in excerpts.values()), default=0.0)
    track_html = {
        index: f"<p>Not shown: {escape_html(truncate_text(reason, 300))}.</p>" for index, reason in reasons.items()
    }
    for (index, excerpt), image in zip(excerpts.items(), images, strict=True):
        track_html[index] = (
            f'<img alt="Spectrogram" style="width:{100 * excerpt.seconds / longest:.1f}%" '
            f'src="{_encode_data_url("image/png", image)}">'
            f"<p>{excerpt.seconds:.1f} s, up to {excerpt.sample_rate / 2000:g} kHz{excerpt.note}</p>"
            f'<audio controls preload="metadata" src="{_encode_data_url("audio/wav", _encode_wav(excerpt))}"></audio>'
        )
    cells = "\n".join(
        f'<div class="track"><div>{escape_html(label)}</div><div>{track_html[index]}</div></div>'
        for index, (label, _) in enumerate(tracks)
    )
    caption = escape_html(
        f"{truncate_text(str(example.item.id))}, among the worst of {truncate_text(evaluation.systems[example.system])}"
    )
    return f'<figure><figcaption>{caption}</figcaption><div class="tracks">\n{cells}</div></figure>'


def _load_excerpt(recording: Recording | None, settings: Settings, max_samples: int) -> _Excerpt:
    [signal], rate = load_clip(recording, "recording", settings)
    if rate not in _PLAYABLE_RATES:
        raise InputError(f"browsers cannot play audio at {rate} Hz")
    samples = as_floats(signal[: min(_EXAMPLE_SECONDS * rate, max_samples)], np.float64)
    if not (samples.size and np.isfinite(samples).all()):
        raise InputError("it is empty or has samples that are not finite")
    note = ", cut short" if len(samples) < len(signal) else ""
    if (peak := np.abs(samples).max()) > 1:
        samples, note = samples / peak, f"{note}, turned down by {20 * np.log10(peak):.1f} dB"
    return _Excerpt(samples, rate, note)


def _encode_wav(excerpt: _Excerpt) -> bytes:
    """Uncompressed, since a lossy codec would add artefacts of its own to those being judged."""
    file = io.BytesIO()
    pcm = np.clip(np.round(excerpt.samples * 32768), -32768, 32767).astype(np.int16)
    soundfile.write(file, pcm, excerpt.sample_rate, format="WAV")
    return file.getvalue()


def _encode_data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
