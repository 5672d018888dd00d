"""The Triton forward pass on a CUDA device."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from ffas_fast.asr import Transcriber  # noqa: E402
from ffas_fast.asr.backend import Backend  # noqa: E402
from tests.asr.architectures import ARCHITECTURES, generate_noise  # noqa: E402

pytestmark = pytest.mark.skipif(
    not (torch.cuda.is_available() and Backend(torch.device("cuda"), torch.float32).supports_triton),
    reason="needs a CUDA device and Triton",
)
DTYPES = [torch.float32, torch.float16, torch.bfloat16]


def compute_relative_error(actual, exact):
    return float((actual.double() - exact).norm() / exact.norm())


def build_graphed_network(model, dtype):
    from ffas_fast.asr.gpu.network import GraphedNetwork

    return GraphedNetwork(model, Backend(torch.device("cuda", 0), dtype))


@pytest.fixture(scope="module", params=["base", "large"])
def wide(request):
    """Two layers at a real model's widths, so that its tiles and the length of its sums are tested."""
    large = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16} | ARCHITECTURES["large"]
    config = transformers.Wav2Vec2Config(num_hidden_layers=2, **large if request.param == "large" else {})
    torch.manual_seed(0)
    return transformers.Wav2Vec2ForCTC(config).eval().requires_grad_(False)


@pytest.mark.filterwarnings("error:the Triton kernels")
@pytest.mark.parametrize("settings", ARCHITECTURES.values(), ids=ARCHITECTURES)
def test_logits_equal_those_of_transformers_with_and_without_a_graph(save_tiny, run_unbatched, clips, settings):
    directory = save_tiny(**settings)
    network = Transcriber(directory, device="cuda")._checkpoint.network
    assert type(network).__name__ == "GraphedNetwork"
    for batch, normalize in (clips, False), (clips[:1], True), (3 * clips, True), (clips[5:6], False):
        expected = torch.cat(run_unbatched(directory, batch, raw=not normalize)[0])
        torch.testing.assert_close(
            network.compute_logits(batch, normalize=normalize).cpu(), expected, rtol=0, atol=2e-4
        )


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_logits_are_as_accurate_as_those_of_transformers_in_the_same_precision(wide, dtype):
    clips = generate_noise(11.3, 2.01)

    def run_transformers(dtype):
        model = transformers.Wav2Vec2ForCTC(wide.config).eval().to("cuda", dtype)
        model.load_state_dict(wide.state_dict())
        with Backend(torch.device("cuda"), dtype).inference_mode():
            return torch.cat([model(torch.tensor(clip).to("cuda", dtype)[None]).logits[0] for clip in clips])

    exact, actual = run_transformers(torch.float64), build_graphed_network(wide, dtype).compute_logits(clips)
    assert compute_relative_error(actual, exact) <= compute_relative_error(run_transformers(dtype), exact)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_logits_do_not_depend_on_the_batch_or_the_thread(wide, dtype):
    network, clips = build_graphed_network(wide, dtype), generate_noise(31, 0.03, 7.77, 25.5, 1.234, 12, 14)

    def run_on_own_stream(clip):
        with torch.cuda.stream(torch.cuda.Stream()):
            return network.compute_logits([clip], normalize=True).cpu()

    with ThreadPoolExecutor(3) as pool:
        unbatched = list(pool.map(run_on_own_stream, clips))
    assert torch.equal(network.compute_logits(clips, normalize=True).cpu(), torch.cat(unbatched))
    assert torch.equal(network.compute_logits(clips[1:3], normalize=True).cpu(), torch.cat(unbatched[1:3]))


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_float32_products_keep_their_accuracy_beyond_the_range_of_float16(scale):
    from ffas_fast.asr.gpu.layers import FusedLinear

    torch.manual_seed(0)
    # Terms of one sign show any bias in the rounding of sums.
    rows, weight = scale * torch.rand(300, 3072, device="cuda") ** 8, 1e-6 * torch.rand(200, 3072, device="cuda")
    actual = FusedLinear(weight, None, Backend(rows.device, torch.float32))(rows)
    exact = rows.double() @ weight.double().T
    assert compute_relative_error(actual, exact) < 4 * torch.finfo(torch.float32).eps


def test_a_capture_failure_falls_back_to_torch_and_leaves_cuda_usable(tiny, run_unbatched, clips, monkeypatch):
    from ffas_fast.asr.gpu.network import FusedNetwork

    forward = FusedNetwork._forward
    # A copy to the host is illegal during capture.
    monkeypatch.setattr(FusedNetwork, "_forward", lambda *arguments: forward(*arguments).cpu())
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = Transcriber(tiny, device="cuda")
    assert ["slower torch operations" in str(warning.message) for warning in caught] == [True]
    assert model(clips, 16_000) == run_unbatched(tiny, clips)[1]
    monkeypatch.setattr(FusedNetwork, "_forward", lambda *arguments: (forward(*arguments), torch.cuda.synchronize())[0])
    with pytest.warns(RuntimeWarning, match="slower torch operations"):
        assert Transcriber(tiny, device="cuda")(clips, 16_000) == model(clips, 16_000)
    assert torch.rand(9, device="cuda").max() < 1
    monkeypatch.undo()
    assert type(Transcriber(tiny, device="cuda")._checkpoint.network).__name__ == "GraphedNetwork"


def test_a_real_lack_of_memory_halves_the_batch(save_tiny):
    model, clips = Transcriber(save_tiny(conv_dim=[512] * 7), device="cuda"), generate_noise(*np.linspace(3, 9, 50))
    expected = model(clips, 16_000)
    torch.cuda.empty_cache()
    failures = torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 5e8) / torch.cuda.mem_get_info()[1])
    try:
        assert model(clips, 16_000) == expected
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > failures
