import numpy as np
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from ffas_fast.asr import Transcriber, backend  # noqa: E402
from tests.asr.architectures import ARCHITECTURES, DEVICES  # noqa: E402


def load_checkpoint(directory, device="cpu", precision="float32"):
    return Transcriber(directory, device=device, precision=precision)._checkpoint


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("settings", ARCHITECTURES.values(), ids=ARCHITECTURES)
def test_packed_logits_are_those_of_transformers_unbatched(
    save_tiny, run_unbatched, clips, settings, device, monkeypatch
):
    directory = save_tiny(**settings)
    expected = torch.cat(run_unbatched(directory, clips, raw=True)[0])
    # The second is the plan that a GPU without Triton follows.
    for onednn, chunk_frames in (True, 48), (False, 4096), (True, 7):
        monkeypatch.setattr(backend, "ONEDNN", onednn)
        monkeypatch.setattr(backend.Backend, "supports_triton", False)
        monkeypatch.setitem(backend.CHUNK_FRAMES, device, chunk_frames)
        network = load_checkpoint(directory, device).network
        assert type(network).__name__ == "TorchNetwork"
        logits = network.compute_logits(clips)
        torch.testing.assert_close(logits.cpu(), expected, rtol=0, atol=2e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("native", [False, True])
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_differs_by_rounding_only(tiny, clips, precision, native, device, monkeypatch):
    exact = load_checkpoint(tiny, device).network.compute_logits(clips)
    if native:
        monkeypatch.setattr(backend, "ONEDNN", False)
        monkeypatch.setattr(backend.Backend, "product_dtype", property(lambda self: self.dtype))
    error = (load_checkpoint(tiny, device, precision).network.compute_logits(clips) - exact).abs().mean() / exact.std()
    assert 0 < error < 10 * torch.finfo(getattr(torch, precision)).eps


@pytest.mark.parametrize("device", DEVICES)
def test_the_programs_own_precision_settings_are_suspended_and_kept(tiny, clips, device):
    network = load_checkpoint(tiny, device).network
    expected = network.compute_logits(clips)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device, torch.bfloat16):
            assert torch.equal(network.compute_logits(clips), expected)
        with network.backend.inference_mode():
            assert not torch.backends.cuda.matmul.allow_tf32
        assert torch.get_float32_matmul_precision() == "medium"
        torch.set_float32_matmul_precision("highest")
        torch.backends.cuda.matmul.fp32_precision = "tf32"
        with network.backend.inference_mode():
            assert torch.backends.cuda.matmul.fp32_precision == "ieee"
        assert torch.backends.cuda.matmul.fp32_precision == "tf32"
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_lower_case": True},
        {"clean_up_tokenization_spaces": True},
        {"pad_token": "<s>", "word_delimiter_token": "E"},
    ],
)
def test_decoding_is_the_tokenizers(save_tiny, options):
    directory = save_tiny(tokenizer=options)
    tokenizer, vocabulary = transformers.AutoTokenizer.from_pretrained(directory), load_checkpoint(directory).vocabulary
    random = np.random.default_rng(0)
    for size in range(200):
        ids = random.integers(0, 14, size)
        assert vocabulary.decode(ids) == tokenizer.decode(ids.tolist())
