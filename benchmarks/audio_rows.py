"""Signal metrics, on speech with real noise."""

import os
from functools import partial

import fast_bss_eval
import numpy as np
import pesq
import pystoi
import speechmos.dnsmos
import torch
from torchmetrics.functional.audio import permutation_invariant_training, scale_invariant_signal_distortion_ratio

import ffas_fast
from benchmarks import inputs
from benchmarks.row import Row, make_call, make_loop
from ffas_fast.reference import bss as bss_reference
from ffas_fast.reference import distortion as distortion_reference
from ffas_fast.reference import intelligibility as stoi_reference
from ffas_fast.reference import ratios as ratios_reference


def wrap_float64(contender):
    return lambda *pair: contender(*([clip.astype(np.float64) for clip in signals] for signals in pair))


def compute_numpy_ratios(reference, estimate):
    """All four ratios in float32, with as few passes as give them; SI-SDR is the one compared."""
    energy = reference @ reference
    scale, error = (reference @ estimate) / energy, estimate - reference
    residual, target, error_energy = estimate - scale * reference, scale**2 * energy, error @ error
    return (
        10
        * np.log10(
            [target / (residual @ residual), target / error_energy, energy / error_energy, scale**2 / (1 - scale) ** 2]
        )[0]
    )


def prepare_torchmetrics_si_sdr(references, estimates):
    return partial(scale_invariant_signal_distortion_ratio, torch.from_numpy(estimates), torch.from_numpy(references))


def make_ratios_row(work, make_inputs, target=2, peers=None):
    ours = make_call(lambda *pair: ffas_fast.signal_ratios(*pair).si_sdr)
    reference_call = wrap_float64(make_loop(lambda *pair: ratios_reference.signal_ratios(*pair)[0]))
    return Row(
        f"All ratios, {work}",
        make_inputs,
        ours,
        {"NumPy loop": make_loop(compute_numpy_ratios), **(peers or {})},
        reference_call,
        target=target,
        tolerance=0.01,
    )


def compute_numpy_si_sdr(reference, estimate):
    scale = (reference @ estimate) / (reference @ reference)
    target = scale * reference
    residual = estimate - target
    return 10 * np.log10((target @ target) / (residual @ residual))


def make_separation(count, sources):
    """`(count, sources, time)` speech, noisy estimates that leak into each other in another order, and mixtures."""
    references, noisy = (
        signals.reshape(sources, count, -1).swapaxes(0, 1).copy()
        for signals in inputs.make_excerpts(sources * count, 4)
    )
    mixtures = references.sum(axis=1)
    return references, np.roll(noisy + 0.1 * mixtures[:, None], 1, axis=1), mixtures


def compute_si_sdri(references, estimates, mixtures):
    return ffas_fast.separation(references, estimates, mixture=mixtures).si_sdri.mean(axis=1)


def prepare_torchmetrics_si_sdri(*arrays):
    references, estimates, mixtures = map(torch.from_numpy, arrays)

    def compute_improvement():
        after, _ = permutation_invariant_training(estimates, references, scale_invariant_signal_distortion_ratio)
        before = scale_invariant_signal_distortion_ratio(mixtures[:, None].expand_as(references), references)
        return after - before.mean(dim=1)

    return compute_improvement


def compute_fast_bss_sdr(references, estimates):
    return -fast_bss_eval.sdr_loss(estimates[..., None, :], references[..., None, :], pairwise=True)[..., 0, 0]


def make_sdr_row(work, make_inputs, target=2, batched=False):
    peers = {"fast_bss_eval": wrap_float64(make_loop(compute_fast_bss_sdr))} | (
        {"fast_bss_eval, batched": make_call(compute_fast_bss_sdr)} if batched else {}
    )
    reference_call = wrap_float64(
        make_loop(lambda reference, estimate: bss_reference.decompose_estimate(reference[None], 0, estimate, 512)[0])
    )
    return Row(
        f"`sdr`, {work}",
        make_inputs,
        make_call(ffas_fast.sdr),
        peers,
        reference_call if batched else None,
        1,
        target,
        1e-4,
    )


def make_stoi_row(work, make_inputs, target=2, rate=16_000, name="stoi", style=make_call):
    return Row(
        f"{name.upper()}, {work}",
        make_inputs,
        style(getattr(ffas_fast, name), rate),
        {"pystoi": make_loop(pystoi.stoi, rate, name == "estoi")},
        wrap_float64(make_loop(getattr(stoi_reference, name), rate)) if "hour" not in work else None,
        target=target,
        tolerance=1e-5,
    )


def prepare_pesq_batch(references, estimates):
    return partial(pesq.pesq_batch, 16_000, references, estimates, "wb", n_processor=os.cpu_count())


def compute_distortions(references, estimates):
    return np.transpose(
        [metric(references, estimates, 16_000) for metric in (ffas_fast.ssnr, ffas_fast.llr, ffas_fast.wss)]
    )


def compute_reference_distortions(reference, estimate):
    return [
        metric(reference, estimate, 16_000)
        for metric in (distortion_reference.ssnr, distortion_reference.llr, distortion_reference.wss)
    ]


ROWS = [
    make_ratios_row(
        "1,024 pairs of 4 s", partial(inputs.make_excerpts, 1024, 4), 5, {"torchmetrics": prepare_torchmetrics_si_sdr}
    ),
    make_ratios_row("4,000 pairs of 0.5 s", partial(inputs.make_excerpts, 4000, 0.5)),
    make_ratios_row("70 unequal clips", partial(inputs.make_speech_pairs, 70)),
    make_ratios_row("one hour", partial(inputs.make_excerpts, 1, 3600)),
    Row(
        "SI-SDR, 70 calls on one clip",
        partial(inputs.make_speech_pairs, 70),
        make_loop(ffas_fast.si_sdr),
        {"NumPy": make_loop(compute_numpy_ratios)},
        tolerance=0.01,
    ),
    Row(
        "`evaluate` of SI-SDR alone, 64 unequal clips",
        partial(inputs.make_speech_pairs, 64),
        make_call(lambda *pair: ffas_fast.evaluate(*pair, metrics="si_sdr")["si_sdr"]),
        {"NumPy loop": make_loop(compute_numpy_si_sdr)},
        tolerance=0.01,
    ),
    *(
        Row(
            f"SI-SDRi under the best permutation, 256 mixtures of {sources} sources, 4 s",
            partial(make_separation, 256, sources),
            make_call(compute_si_sdri),
            {"torchmetrics": prepare_torchmetrics_si_sdri},
            target=10,
            tolerance=0.01,
        )
        for sources in (2, 3)
    ),
    make_sdr_row("48 pairs of 4 s", partial(inputs.make_excerpts, 48, 4, np.float64), 8, batched=True),
    make_sdr_row("48 unequal clips", partial(inputs.make_speech_pairs, 48), 8),
    make_sdr_row("200 pairs of 0.5 s", partial(inputs.make_short_excerpts, 200)),
    Row(
        "`bss_eval`, 12 mixtures of two sources",
        partial(inputs.make_mixtures, 12),
        make_call(ffas_fast.bss_eval),
        {
            "fast_bss_eval, batched": make_call(fast_bss_eval.bss_eval_sources),
            "fast_bss_eval": lambda *pair: lambda: np.stack(make_loop(fast_bss_eval.bss_eval_sources)(*pair)(), axis=1),
        },
        target=5,
        tolerance=1e-4,
    ),
    make_stoi_row("48 unequal clips", partial(inputs.make_speech_pairs, 48), 35),
    make_stoi_row("48 unequal clips", partial(inputs.make_speech_pairs, 48), 45, name="estoi"),
    make_stoi_row("48 calls on one clip", partial(inputs.make_speech_pairs, 48), 15, style=make_loop),
    *(
        make_stoi_row(f"24 clips at {rate / 1000:g} kHz", partial(inputs.make_speech_pairs, 24, rate), rate=rate)
        for rate in (8000, 44_100, 48_000)
    ),
    make_stoi_row("200 pairs of 0.5 s", partial(inputs.make_short_excerpts, 200)),
    make_stoi_row("one hour", partial(inputs.make_excerpts, 1, 3600)),
    Row(
        "PESQ, 48 pairs of 4 s",
        partial(inputs.make_excerpts, 48, 4),
        make_call(ffas_fast.pesq, 16_000),
        {"`prepare_pesq_batch`": prepare_pesq_batch},
        target=0.95,
    ),
    Row(
        "PESQ, 24 unequal clips",
        partial(inputs.make_speech_pairs, 24),
        make_call(ffas_fast.pesq, 16_000),
        {"pesq loop": make_loop(partial(pesq.pesq, 16_000))},
        target=0.95,
    ),
    Row(
        "SSNR, LLR and WSS, 48 unequal clips",
        partial(inputs.make_speech_pairs, 48),
        make_call(compute_distortions),
        {"one STOI by pystoi": make_loop(pystoi.stoi, 16_000)},
        wrap_float64(make_loop(compute_reference_distortions)),
        target=5,
        tolerance=1e-6,
        peers_agree=False,
    ),
]


def make_dnsmos_clips(count, shortest, longest):
    """Noisy speech of evenly spread lengths, since the length decides how many windows a clip has."""
    noisy = inputs.make_excerpts(count, longest)[1].clip(-1, 1)
    seconds = np.linspace(shortest, longest, count)
    return ([clip[: int(16_000 * length)] for clip, length in zip(noisy, seconds, strict=True)],)


def run_speechmos(audio):
    scores = [speechmos.dnsmos.run(clip, 16_000) for clip in audio]
    return [[clip_scores[f"{name}_mos"] for clip_scores in scores] for name in ffas_fast.Dnsmos._fields]


make_dnsmos_row = partial(
    Row, ours=make_call(ffas_fast.dnsmos, 16_000), peers={"speechmos": make_call(run_speechmos)}, tolerance=1e-4
)
DNSMOS_ROWS = [
    make_dnsmos_row("DNSMOS, 12 clips of 2 to 4 s", partial(make_dnsmos_clips, 12, 2, 4), target=3),
    make_dnsmos_row("DNSMOS, 8 clips of 10 s", partial(make_dnsmos_clips, 8, 10, 10), target=1),
]
