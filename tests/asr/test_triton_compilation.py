"""The Triton forward pass without a GPU: its launches, its machine code for each GPU generation, and its fallback."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
triton = pytest.importorskip("triton")

from triton.backends.compiler import GPUTarget  # noqa: E402

from ffas_fast.asr import Transcriber  # noqa: E402
from ffas_fast.asr.backend import Backend  # noqa: E402
from ffas_fast.asr.front_end import Framing  # noqa: E402
from ffas_fast.asr.gpu import kernels  # noqa: E402
from ffas_fast.asr.gpu.layout import Capacity, Layout  # noqa: E402
from ffas_fast.asr.gpu.network import GRAPH_CAPACITIES, FusedNetwork  # noqa: E402
from tests.asr.architectures import ARCHITECTURES, generate_noise  # noqa: E402

# The shared memory that one thread block may use, from NVIDIA's CUDA programming guide.
SHARED_MEMORY_LIMITS = {80: 163 * 1024, 86: 99 * 1024, 90: 227 * 1024}
LARGE = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16} | ARCHITECTURES["large"]


@pytest.fixture
def launches(monkeypatch):
    """Records each launch as `(kernel, arguments, options)`, and runs none."""
    recorded = []
    monkeypatch.setattr(
        triton.JITFunction,
        "__getitem__",
        lambda kernel, grid: lambda *arguments, **options: recorded.append((kernel, arguments, options)),
    )
    return recorded


def build_meta_network(dtype, **settings):
    with torch.device("meta"):
        model = transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(**settings))
    return FusedNetwork(model, Backend(torch.device("meta"), dtype))


def test_the_launch_count_does_not_grow_with_the_clips(launches):
    network, counts = build_meta_network(torch.float32), []
    for clips in generate_noise(3, 4), generate_noise(*np.linspace(2, 12, 55)):
        launches.clear()
        assert len(network.compute_logits(clips)) == sum((len(clip) - 80) // 320 for clip in clips)
        counts.append(len(launches))
    assert counts[0] == counts[1] < 130


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
@pytest.mark.parametrize("capability", SHARED_MEMORY_LIMITS)
def test_every_kernel_compiles_at_load_time_within_the_shared_memory_of_each_gpu(
    launches, capability, dtype, monkeypatch
):
    target = GPUTarget("cuda", capability, 32)
    driver = SimpleNamespace(
        get_current_device=lambda: target, get_current_stream=lambda _: 0, get_current_target=lambda: target
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setattr(Backend, "capability", divmod(capability, 10))

    def compile_launches():
        variants = {kernel.warmup(*arguments, grid=(1,), **options) for kernel, arguments, options in launches}
        launches.clear()
        return variants

    compiled = set()
    for settings in {}, LARGE:
        network = build_meta_network(dtype, num_hidden_layers=1, **settings)
        for capacity in GRAPH_CAPACITIES:
            network._run_batch(generate_noise(1), capacity, False)
        compiled |= (at_load_time := compile_launches())
        for seconds in [60] * 3, [0.03] * 99, np.linspace(2, 12, 21):
            network.compute_logits(generate_noise(*seconds))
        assert compile_launches() <= at_load_time
    expected = {
        name for name, value in vars(kernels).items() if isinstance(value, triton.JITFunction) and name[0] != "_"
    }
    assert {kernel.name for kernel in compiled} == expected
    for kernel in compiled:
        assert kernel.asm["cubin"]
        assert kernel.metadata.shared <= SHARED_MEMORY_LIMITS[capability], kernel.name


@pytest.mark.parametrize("taps", [15, 16, 128])
@pytest.mark.parametrize("spare", [Capacity(0, 0, 0), Capacity(37, 5, 0)])
def test_the_tables_locate_each_clip_and_keep_other_clips_out_of_its_positions(clips, spare, taps):
    layout = Layout(Framing(320, 400), first_taps=10, first_stride=5, position_taps=taps)
    capacity = Capacity(*np.add(layout.measure_batch(clips), spare).tolist())
    samples, tables = layout.unpack(layout.pack(clips, capacity, normalize=True, pin=False), capacity)
    windows, valid_frames = tables.spaced_frames.unfold(0, taps, 1)[tables.window_of_frame], []
    for index, clip in enumerate(clips):
        start, length = int(tables.starts[index]), int(tables.lengths[index])
        assert (length, tables.window_counts[index]) == ((len(clip) - 80) // 320, len(clip) // 5 - 1)
        assert np.array_equal(samples[320 * start :][: tables.normalized_counts[index]], clip)
        assert (tables.clip_of_frame[start : start + length + 1] == index).all()
        frames = torch.arange(start, start + length)
        padded = torch.nn.functional.pad(frames, (taps // 2, (taps - 1) // 2), value=capacity.frame_count)
        assert windows[frames].tolist() == padded.unfold(0, taps, 1).tolist()
        valid_frames += frames.tolist()
    assert tables.valid_frames[: len(valid_frames)].tolist() == valid_frames
    assert not tables.lengths[len(clips) :].any()


@pytest.mark.parametrize("error", [RuntimeError("Failed to find C compiler"), triton.OutOfResources(2, 1, "memory")])
def test_a_compile_failure_falls_back_to_torch_with_one_warning(tiny, run_unbatched, clips, error, monkeypatch):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(Backend, "supports_triton", True)
    monkeypatch.setattr("ffas_fast.asr.gpu.network.GraphedNetwork", fail)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = Transcriber(tiny)
        transcripts = [model(clips, 16_000) for _ in range(2)]
    assert transcripts == [run_unbatched(tiny, clips)[1]] * 2
    (warning,) = caught
    assert type(error).__name__ in str(warning.message)
