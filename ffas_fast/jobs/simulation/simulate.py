"""Near- and far-field conditions from the user's own speech, impulse responses and noise."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.threads import resolve_thread_count, run_chunks
from ffas_fast.errors import InputError
from ffas_fast.io.audio.decode import Channel, validate_channel
from ffas_fast.io.files import FilePath
from ffas_fast.jobs.reports.render import ReportTable
from ffas_fast.jobs.reports.report import Report
from ffas_fast.jobs.running.progress import show_progress
from ffas_fast.jobs.running.protocol import Row
from ffas_fast.jobs.simulation import scene_directory, scenes
from ffas_fast.jobs.simulation.recordings import Recording, list_recordings

NEAR = "near"
SNR_RANGES = {"high_snr": (15.0, 20.0), "mid_snr": (8.0, 12.0), "low_snr": (0.0, 5.0)}
CONDITIONS = (NEAR, *SNR_RANGES)

_MAX_NOISE_DRAWS = 100
_CACHED_FILE_COUNT = 8


class SimulateReport(Report):
    """The result of `simulate`. Its items are the rows of the manifest.

    `folders` has each condition's path. Audio goes to `CONDITION/ID.wav` as 24-bit PCM. An id is the relative path
    without extension, so subdirectories are kept.

    `manifest.jsonl` has a row for each file: `id`, `condition`, `audio_filepath` (relative to the manifest),
    `duration`, `sample_rate`, `seed`, `speech` and `gain`. These are null in `near`: `rir`, `noise`, `rir_channels`,
    `noise_channels`, `snr` (dB), and `find_direct_path` and `noise_start` (samples at the source's rate).

    The summary has `conditions.NAME.{folder, snr}`, `utterances`, `duration`, `manifest` and `first_channel_of`.
    """

    job = "simulate"

    def __init__(self, out: Path, rows: list[Row], settings: Mapping[str, object], failures: Sequence[Row]) -> None:
        self._rows = rows
        self.folders = {name: out / name for name in CONDITIONS}
        near = [row for row in rows if row["condition"] == NEAR]
        multichannel = {row[kind] for row in rows for kind in ("rir", "noise") if (row[f"{kind}_channels"] or 1) > 1}
        results = {
            "conditions": {
                name: {"folder": str(directory), "snr": SNR_RANGES.get(name)}
                for name, directory in self.folders.items()
            },
            "utterances": len(near),
            "duration": sum(row["duration"] for row in near),
            "manifest": str(out / scene_directory.MANIFEST),
            "first_channel_of": sorted(multichannel),
        }
        super().__init__(results, settings, failures)

    def _build_tables(self) -> list[ReportTable]:
        results = self._results
        rows = [
            [name, row["folder"], "{:g} to {:g}".format(*row["snr"]) if row["snr"] else "dry"]
            for name, row in results["conditions"].items()
        ]
        notes = [
            f"Utterances in each: {results['utterances']:,}; seconds: {results['duration']:,.1f}",
            f"Manifest: {results['manifest']}",
        ]
        if multichannel := results["first_channel_of"]:
            others = f" and {len(multichannel) - 1:,} more" * (len(multichannel) > 1)
            notes.append(f"Used the first channel of {multichannel[0]}{others}")
        return [ReportTable.from_rows(["Condition", "Directory", "SNR (dB)"], rows, tuple(notes), labels=2)]

    def _build_item_columns(self) -> dict[str, NDArray[Any]]:
        text_columns = ("id", "condition", "audio_filepath", "speech", "rir", "noise", "seed")
        return {
            name: np.array([row[name] for row in self._rows], object if name in text_columns else float)
            for name in scene_directory.FIELDS
        }


def simulate(
    speech: Any,
    *,
    rirs: Any,
    noise: Any,
    out: FilePath,
    overwrite: bool = False,
    seed: int = 0,
    sample_rate: int | None = None,
    channel: Channel = None,
    encoding: str = "utf-8",
    threads: int | None = None,
    progress: bool = False,
) -> SimulateReport:
    """Write each utterance dry, and in a room with noise at a high, a middle and a low SNR.

    Args:
        speech: A directory, a file or a `wav.scp`; or signals, as a list or by id.
        rirs: Room impulse responses, in the same forms. Of several channels the first is used.
        noise: Noise recordings, likewise.
        out: Gets a directory for each condition and `manifest.jsonl`, replacing an earlier simulation's.
        overwrite: Also discard files there that were edited or added, and a simulation of more utterances.
        seed: With an utterance's id, it decides the room, the noise and the SNRs.
        sample_rate: The sample rate of the arguments that are arrays.
        channel: For speech files with several channels: an index from 0, or "mean".
        progress: Show a progress bar, if stderr is a terminal.

    Rooms are not modelled: you supply their impulse responses. For each utterance:

    1. The seed and its id decide its SNRs, response and noise segment. Other speech files make no difference; adding
    or renaming a response or a noise does.
    2. The response and the noise are resampled to the speech's rate.
    3. The speech is convolved with the response, moved earlier by the direct path's delay, cut to its own length and
    scaled to its own RMS level. The direct path is the largest sample within 1 ms of the first that comes within 20 dB
    of the peak, so a louder reflection is not mistaken for it.
    4. Noise starts at a random offset, repeats if short, and loses its mean. Digital silence is drawn again. The SNR is
    the reverberant speech's energy over the noise's, across the whole clip, pauses included.
    5. A file whose peak would pass 0.99 is scaled down by `gain`.

    Speech that is unreadable, silent, not finite, or has several channels without `channel` is a failure, and is left
    out of every condition. An unusable response or noise stops the run with nothing written. So does an id that would
    make a hidden file or leave the directory, or on Windows one that cannot be a name there. Audio that an earlier
    simulation wrote inside an input directory is skipped; to use it, name one condition's directory.

    >>> import tempfile
    >>> tone, hiss = np.sin(np.arange(8000) / 5) / 4, np.random.default_rng(0).normal(size=4000)
    >>> with tempfile.TemporaryDirectory() as out:
    ...     report = simulate({"a": tone}, rirs=[[0, 1, 0.5]], noise=[hiss], out=out, sample_rate=8000)
    >>> report["audio_filepath"].tolist()
    ['near/a.wav', 'high_snr/a.wav', 'mid_snr/a.wav', 'low_snr/a.wav']
    """
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number from 0 up, not {seed!r}")
    channel = validate_channel(channel)
    workers, directory = resolve_thread_count(threads), Path(out)
    utterances, rooms, noises = (
        _list_sources(source, name, sample_rate, encoding)
        for name, source in (("speech", speech), ("rirs", rirs), ("noise", noise))
    )
    scene_directory.check_ids(utterance.id for utterance in utterances)
    inputs = [recording.path for recording in (*utterances, *rooms, *noises) if recording.path]
    inputs += [os.fspath(source) for source in (speech, rirs, noise) if isinstance(source, str | os.PathLike)]
    output = scene_directory.build_output(directory, CONDITIONS, inputs, overwrite)
    output.check()
    previous_ids = {row["id"] for row in scene_directory.read_manifest_rows(directory)}
    output.check_no_items_lost(previous_ids, len(utterances))
    # Skipping an unusable recording would change every random draw, so it stops the job.
    run_chunks(_check_not_silent, [*rooms, *noises], workers)
    generator = _SceneGenerator(rooms, noises, int(seed))

    with output.stage_files() as staging, show_progress("Simulating", len(utterances), progress) as advance:

        def write_utterance(utterance: Recording) -> list[Row] | str:
            try:
                clips = generator.generate_scenes(utterance, channel)
            except InputError as error:
                return str(error)
            finally:
                advance(1)
            for row, samples in clips:
                scene_directory.write_audio(staging, row["audio_filepath"], samples, row["sample_rate"])
            return [row for row, _ in clips]

        outcomes = run_chunks(write_utterance, utterances, workers)
        rows = [row for outcome in outcomes if isinstance(outcome, list) for row in outcome]
        if not rows:
            raise InputError(f"no speech could be used: {outcomes[0]}")
        failures = [
            {"id": utterance.id, "reason": outcome}
            for utterance, outcome in zip(utterances, outcomes, strict=True)
            if isinstance(outcome, str)
        ]
        output.check_no_items_lost(previous_ids, len(utterances) - len(failures), failures)
        scene_directory.write_manifest(staging, rows)
    settings = {"seed": seed} | ({} if channel is None else {"channel": channel})
    return SimulateReport(directory, rows, settings, failures)


def _list_sources(source: Any, name: str, sample_rate: int | None, encoding: str) -> list[Recording]:
    recordings = list_recordings(source, name, sample_rate, encoding)
    if isinstance(source, str | os.PathLike) and Path(source).is_dir():
        return scene_directory.exclude_simulated(recordings, Path(source), CONDITIONS)
    return recordings


def _check_not_silent(recording: Recording) -> None:
    if not recording.read_first_channel().samples.any():
        raise InputError(f"{recording.name} is silent; remove it")


class _SceneGenerator:
    """Draws scenes from a set of impulse responses and noise recordings."""

    def __init__(self, rooms: list[Recording], noises: list[Recording], seed: int) -> None:
        self._rooms, self._noises = (sorted(group, key=lambda item: item.id) for group in (rooms, noises))
        self._seed = seed
        self._read_room, self._read_noise = (
            lru_cache(_CACHED_FILE_COUNT)(Recording.read_first_channel) for _ in range(2)
        )

    def generate_scenes(self, utterance: Recording, channel: Channel) -> list[tuple[Row, scenes.Signal]]:
        """An utterance's manifest row and samples in each condition."""
        dry, rate = utterance.read(channel)
        if not (dry_level := scenes.compute_rms(dry)):
            raise InputError(f"{utterance.name} is silent, so it has no SNR")
        digest = hashlib.sha256(f"{self._seed}:{utterance.id}".encode(errors="surrogateescape"))
        rng = np.random.default_rng(int.from_bytes(digest.digest()))
        snrs = {name: round(rng.uniform(*limits), 2) for name, limits in SNR_RANGES.items()}
        wet, room = self._apply_random_room(dry, rate, rng)
        noise, source = self._draw_noise(len(dry), rate, rng)
        wet *= dry_level / scenes.compute_rms(wet)
        noise *= dry_level / scenes.compute_rms(noise)

        clips = []
        for name in CONDITIONS:
            samples = dry if name == NEAR else wet + noise * 10 ** (-snrs[name] / 20)
            gain = scenes.compute_headroom_gain(samples)
            row = dict.fromkeys(scene_directory.FIELDS) | {
                "id": utterance.id,
                "condition": name,
                "audio_filepath": f"{name}/{utterance.id}.wav",
                "duration": len(dry) / rate,
                "sample_rate": rate,
                "seed": self._seed,
                "speech": utterance.name,
                "gain": gain,
            }
            clips.append((row if name == NEAR else row | room | source | {"snr": snrs[name]}, samples * gain))
        return clips

    def _apply_random_room(self, dry: scenes.Signal, rate: int, rng: np.random.Generator) -> tuple[scenes.Signal, Row]:
        recording = self._rooms[rng.integers(len(self._rooms))]
        room = self._read_room(recording)
        response = room.samples.astype(np.float64)
        direct = scenes.find_direct_path(response, room.rate)
        row = {"rir": recording.name, "rir_channels": room.channels, "direct_path": direct}
        return scenes.reverberate(dry, rate, response, room.rate, direct), row

    def _draw_noise(self, size: int, rate: int, rng: np.random.Generator) -> tuple[scenes.Signal, Row]:
        for _ in range(_MAX_NOISE_DRAWS):  # collections pad their clips with digital silence
            recording = self._noises[rng.integers(len(self._noises))]
            noise = self._read_noise(recording)
            max_start = len(noise.samples) - -(-size * noise.rate // rate)
            start = int(rng.integers(max_start + 1 if max_start >= 0 else len(noise.samples)))
            excerpt = scenes.extract_noise(noise.samples, noise.rate, start, size, rate)
            if scenes.compute_rms(excerpt):
                row = {"noise": recording.name, "noise_channels": noise.channels, "noise_start": start}
                return excerpt, row
        raise InputError(f"all {_MAX_NOISE_DRAWS} noise segments drawn for it are silent")
