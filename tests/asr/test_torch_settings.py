from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

torch = pytest.importorskip("torch")

from ffas_fast.asr import Transcriber  # noqa: E402
from ffas_fast.asr.torch_settings import disable_cudnn, enforce_float32  # noqa: E402

LIBRARIES = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul, torch.backends.mkldnn.conv


def precisions():
    return [library.fp32_precision for library in LIBRARIES]


@pytest.fixture(autouse=True)
def default_precisions():
    def reset():
        torch.set_float32_matmul_precision("highest")
        for level in torch.backends, torch.backends.cudnn, *LIBRARIES:
            level.fp32_precision = "none"

    reset()
    yield
    reset()


@pytest.mark.parametrize(("generic", "cuda", "matmul"), list(product(["none", "ieee", "tf32"], repeat=3)))
def test_precisions_still_inherit_as_they_did(generic, cuda, matmul):
    def after_later_changes(guard):
        levels = torch.backends, torch.backends.cudnn, torch.backends.cuda.matmul
        for level, precision in zip(levels, (generic, cuda, matmul), strict=True):
            level.fp32_precision = precision
        if guard:
            with enforce_float32():
                assert set(precisions()) <= {"none", "ieee"}
        seen = [precisions()]
        for level, precision in product(levels[:2], ("ieee", "tf32")):
            level.fp32_precision = precision
            seen.append(precisions())
        return seen

    assert after_later_changes(guard=False) == after_later_changes(guard=True)


def test_the_last_thread_to_leave_restores_the_settings():
    torch.set_float32_matmul_precision("medium")
    before, first, second = precisions(), enforce_float32(), enforce_float32()
    with ThreadPoolExecutor(1) as other:
        first.__enter__()
        other.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert set(precisions()) <= {"none", "ieee"}
        other.submit(second.__exit__, None, None, None).result()
    assert (precisions(), torch.get_float32_matmul_precision()) == (before, "medium")


def test_cudnn_is_off_only_inside():
    def state():
        return torch.backends.cudnn.enabled, torch.backends.cuda.cudnn_sdp_enabled()

    before = state()
    with disable_cudnn():
        assert state() == (False, False)
    assert state() == before


@pytest.mark.parametrize("family", ["wav2vec2", "hubert", "whisper"])
def test_the_programs_default_device_is_not_used(tiny, save_tiny, tiny_whisper, clips, family):
    directory = {"wav2vec2": tiny, "hubert": save_tiny(kind="HubertForCTC"), "whisper": tiny_whisper}[family]
    expected = Transcriber(directory)(clips[3:6], 16_000)
    torch.set_default_device("cuda" if torch.cuda.is_available() else "meta")
    try:
        assert Transcriber(directory)(clips[3:6], 16_000) == expected
    finally:
        torch.set_default_device(None)
