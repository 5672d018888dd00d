"""The README's chart of the measured ratios."""

from matplotlib.figure import Figure

LABELS = {
    "WER, 100,000 short pairs": "WER, short pairs",
    "CER, 100,000 short pairs": "CER, short pairs",
    "WER, 11 hour-long calls": "WER, hour-long calls",
    "CER, 11 hour-long calls": "CER, hour-long calls",
    "S/D/I, 18,000 pairs": "S/D/I counts",
    'WER with `"english"`, 2,620 unseen sentences': "WER, English normaliser",
    "All ratios, 1,024 pairs of 4 s": "SI-SDR and three more ratios",
    "`bss_eval`, 12 mixtures of two sources": "BSS-eval",
    "STOI, 48 unequal clips": "STOI",
    "ESTOI, 48 unequal clips": "ESTOI",
    "`mcd`, 8 pairs of 4 s at 16 kHz": "MCD",
    "DNSMOS, 12 clips of 2 to 4 s": "DNSMOS",
    "PESQ, 48 pairs of 4 s": "PESQ",
    "Wav2Vec2, the same, beside ONNX Runtime": "Wav2Vec2 on the CPU",
}


def draw_chart(speedups, caption, path):
    """`speedups` has each work's `Speedup`."""
    entries = sorted(((speedups[work], name) for work, name in LABELS.items()), key=lambda pair: pair[0].ratio)
    figure = Figure(figsize=(8, 4.6), layout="constrained")
    axes = figure.subplots()
    ratios = [speedup.ratio for speedup, _ in entries]
    bars = axes.barh([name for _, name in entries], [ratio - 1 for ratio in ratios], 0.65, left=1, color="#0072b2")
    for bar, (speedup, _) in zip(bars, entries, strict=True):
        label = f" {speedup.formatted_ratio}x  {speedup.peer.replace('`', '').partition(' (')[0]}"
        axes.text(max(speedup.ratio, 1), bar.get_center()[1], label, va="center", fontsize=9)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlim=(0.8, 4 * max(ratios)), xlabel="Times as fast as the fastest peer")
    ticks = [1, 2, 5, 10, 20, 50, 100, 200]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.minorticks_off()
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.set_title(caption, fontsize=9, loc="left", color="#555555")
    figure.savefig(path, dpi=130, metadata={"Software": None})
