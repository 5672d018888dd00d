import inspect
import pickle
import socket
from importlib.resources import files
from pathlib import Path

import jiwer
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import ffas_fast

torch = pytest.importorskip("torch")
torchmetrics = pytest.importorskip("torchmetrics")

from ffas_fast.compat import torchmetrics as ours  # noqa: E402

SAMPLE = Path(ffas_fast.__file__).parent / "sample"
TARGET, PREDS = (
    torch.tensor(np.array([soundfile.read(SAMPLE / name / f"utt0{n}.ogg", 37_000, dtype="float32")[0] for n in "1234"]))
    for name in ("near", "high_snr")
)
REFERENCES = ["a b c d", "go", "we left at noon", "The end."]
HYPOTHESES = ["b c d e", "no", "we left at  noon", "the end"]
TEXT_CLASSES = [getattr(ours, name) for name in ours.text.__all__]
sentences = st.text("ab A.\t\n\0\x1c\xa0\u3000e\u0301é今", max_size=12)
corpora = st.lists(st.tuples(sentences, sentences), min_size=1, max_size=4).map(
    lambda pairs: [*zip(*pairs, strict=True)]
)
EXACT = {"rtol": 0, "atol": 0, "equal_nan": True}


def get_original(name):
    """torchmetrics lists some of its audio metrics only where their packages are installed."""
    import torchmetrics.audio.dnsmos
    import torchmetrics.audio.srmr

    modules = torchmetrics.text, torchmetrics.audio, torchmetrics.functional.text, torchmetrics.functional.audio
    return next(
        getattr(module, name)
        for module in (*modules, torchmetrics.audio.srmr, torchmetrics.audio.dnsmos)
        if hasattr(module, name)
    )


@pytest.mark.parametrize("name", ours.text.__all__ + ours.audio.__all__ + ours.functional.__all__)
def test_arguments_and_defaults_are_torchmetrics(name):
    def list_positional(function):
        parameters = inspect.signature(function).parameters.values()
        return [
            (parameter.name, parameter.default)
            for parameter in parameters
            if parameter.kind == parameter.POSITIONAL_OR_KEYWORD
        ]

    actual, expected = getattr(ours if name[0].isupper() else ours.functional, name), get_original(name)
    if inspect.isclass(actual):
        assert issubclass(actual, torchmetrics.Metric)
        assert list_positional(actual.update) == list_positional(expected.update)
        actual, expected = actual.__init__, expected.__init__
    assert list_positional(actual) == list_positional(expected)


@settings(max_examples=50)
@given(corpora)
def test_wer_and_cer_equal_torchmetrics(corpus):
    for function, metric in ("word_error_rate", ours.WordErrorRate()), ("char_error_rate", ours.CharErrorRate()):
        expected = get_original(function)(*corpus)
        for pair in zip(*corpus, strict=True):
            metric.update(*pair)
        torch.testing.assert_close(metric.compute(), expected, **EXACT)
        torch.testing.assert_close(getattr(ours.functional, function)(*corpus), expected, **EXACT)


@pytest.mark.parametrize(
    ("metric", "function", "oracle"),
    [
        (ours.MatchErrorRate, ours.functional.match_error_rate, jiwer.mer),
        (ours.WordInfoLost, ours.functional.word_information_lost, jiwer.wil),
        (ours.WordInfoPreserved, ours.functional.word_information_preserved, jiwer.wip),
    ],
)
def test_hits_are_counted_as_by_jiwer(metric, function, oracle):
    for preds in HYPOTHESES, [""] * 4:
        expected = pytest.approx(oracle(REFERENCES, preds), abs=1e-6)
        assert function(preds, REFERENCES).item() == expected
        assert metric()(preds, REFERENCES).item() == expected
    assert function(HYPOTHESES, REFERENCES) != get_original(function.__name__)(HYPOTHESES, REFERENCES)


@pytest.mark.parametrize("metric", TEXT_CLASSES)
def test_an_empty_or_rejected_batch_changes_nothing(metric):
    pooled = metric()
    assert pooled([], []).isnan()
    assert pooled(HYPOTHESES, REFERENCES) == pooled.compute() == pickle.loads(pickle.dumps(pooled)).compute()
    with pytest.raises(ValueError, match="preds has 1 items, but target has 4"):
        pooled(["a"], REFERENCES)
    pooled.update("a", "b")
    assert pooled.compute() == metric()([*HYPOTHESES, "a"], [*REFERENCES, "b"])


def test_counts_stay_exact_past_float32():
    metric = ours.WordErrorRate()
    metric.total += 2**24
    metric.update("a", "b")
    assert metric.total.item() == 2**24 + 1


def test_a_collection_does_not_merge_metrics_that_agree_on_the_first_batch():
    stoi = ours.ShortTimeObjectiveIntelligibility
    for members, first, second in (
        (lambda: {option.__name__: option() for option in TEXT_CLASSES}, ("a", "b"), (HYPOTHESES, REFERENCES)),
        (lambda: {"stoi": stoi(16_000), "estoi": stoi(16_000, True)}, (TARGET, TARGET), (PREDS, TARGET)),
    ):
        grouped, ungrouped = (
            torchmetrics.MetricCollection(members(), compute_groups=option) for option in (True, False)
        )
        for collection in grouped, ungrouped:
            collection.update(*first)
            collection.update(*second)
        assert grouped.compute() == ungrouped.compute()
        assert len({value.item() for value in grouped.compute().values()}) == len(grouped)


@pytest.mark.parametrize(
    ("name", "settings", "other_settings"),
    [
        ("PerceptualEvaluationSpeechQuality", {"fs": 16_000, "mode": "wb"}, {"mode": "nb"}),
        ("ShortTimeObjectiveIntelligibility", {"fs": 16_000}, {"fs": 8000}),
        ("SignalDistortionRatio", {}, {"filter_length": 8}),
        ("SignalDistortionRatio", {}, {"zero_mean": True}),
        ("SpeechReverberationModulationEnergyRatio", {"fs": 16_000}, {"norm": True}),
        ("DeepNoiseSuppressionMeanOpinionScore", {"fs": 16_000, "personalized": False}, {"personalized": True}),
    ],
)
def test_a_collection_does_not_merge_two_settings_after_a_failed_batch(name, settings, other_settings):
    if "personalized" in settings:
        pytest.importorskip("onnxruntime")
    metric_class = getattr(ours, name)
    options = {"first": settings, "copy": settings, "other": settings | other_settings}
    collection = torchmetrics.MetricCollection({key: metric_class(**options[key], on_error="nan") for key in options})
    collection.update(preds=0 * PREDS[0], target=0 * TARGET[0])
    collection.update(preds=PREDS[0] + 0.02, target=TARGET[0])
    scores = collection.compute()
    assert sorted(map(sorted, collection.compute_groups.values())) == [["copy", "first"], ["other"]]
    assert scores["first"].isfinite().all() and scores["other"].isfinite().all()
    assert not scores["first"].equal(scores["other"])


def test_a_collection_does_not_merge_our_metric_with_one_of_torchmetrics():
    collection = torchmetrics.MetricCollection({"wer": ours.WordErrorRate(), "cer": get_original("CharErrorRate")()})
    collection.update("a", "b")
    collection.update("abc", "abd")
    assert {name: score.item() for name, score in collection.compute().items()} == {"wer": 1, "cer": 0.5}


def test_dnsmos_passes_skip_windows_on(monkeypatch):
    pytest.importorskip("onnxruntime")
    flags = []
    monkeypatch.setattr("ffas_fast.audio.dnsmos._list_window_starts", lambda _, skip: flags.append(skip) or [0])
    for options in {}, {"skip_windows": True}:
        ours.DeepNoiseSuppressionMeanOpinionScore(16_000, False, **options).update(PREDS[0])
    assert flags == [False, True]


@pytest.mark.parametrize(
    ("function", "metric", "options", "tolerance"),
    [
        ("short_time_objective_intelligibility", "ShortTimeObjectiveIntelligibility", {"fs": 16_000}, 1e-5),
        (
            "short_time_objective_intelligibility",
            "ShortTimeObjectiveIntelligibility",
            {"fs": 16_000, "extended": True},
            1e-5,
        ),
        ("perceptual_evaluation_speech_quality", "PerceptualEvaluationSpeechQuality", {"fs": 16_000, "mode": "wb"}, 0),
        ("signal_distortion_ratio", "SignalDistortionRatio", {}, 1e-4),
        ("signal_distortion_ratio", "SignalDistortionRatio", {"zero_mean": True, "filter_length": 32}, 1e-4),
        ("signal_distortion_ratio", "SignalDistortionRatio", {"load_diag": 0.1}, 0),
    ],
)
def test_audio_has_torchmetrics_values_shapes_and_types(function, metric, options, tolerance):
    preds = PREDS + 0.02
    for pair in (preds[0].double(), TARGET[0].double()), (preds.view(2, 2, -1), TARGET.view(2, 2, -1)):
        expected = get_original(function)(*pair, **options)
        torch.testing.assert_close(
            getattr(ours.functional, function)(*pair, **options), expected, rtol=0, atol=tolerance
        )
    pooled = getattr(ours, metric)(**options)
    pooled.update(preds[0], TARGET[0])
    assert pooled(preds[1:], TARGET[1:]).item() == pytest.approx(expected.flatten()[1:].mean().item(), abs=1e-5)
    torch.testing.assert_close(pooled.compute(), expected.mean().float())


def test_srmr_passes_its_options_on():
    options = {"n_cochlear_filters": 16, "low_freq": 100, "min_cf": 3, "max_cf": 40, "norm": True}
    function = ours.functional.speech_reverberation_modulation_energy_ratio
    expected = torch.tensor(ffas_fast.srmr(PREDS, 16_000, **options))
    torch.testing.assert_close(function(PREDS, 16_000, **options), expected, **EXACT)
    assert function(PREDS[0], 16_000).tolist() == [ffas_fast.srmr(PREDS[0], 16_000)]
    metric = ours.SpeechReverberationModulationEnergyRatio(16_000, **options)
    torch.testing.assert_close(metric(PREDS), expected.mean().float())
    with pytest.raises(ValueError, match="fast=True"):
        ours.SpeechReverberationModulationEnergyRatio(16_000, fast=True)


def test_dnsmos_is_torchmetrics_on_the_same_weights(tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    pytest.importorskip("onnx")
    package = files(pytest.importorskip("speechmos"))
    (tmp_path / "DNSMOS").symlink_to(package / "dnsmos_models")
    monkeypatch.setattr("torchmetrics.functional.audio.dnsmos.DNSMOS_DIR", str(tmp_path))
    monkeypatch.setattr("torchmetrics.functional.audio.dnsmos._prepare_dnsmos", pytest.fail)  # it would download
    preds = PREDS.flatten()[None, :51_001]
    expected = get_original("deep_noise_suppression_mean_opinion_score")(preds, 22_050, False)
    actual = ours.functional.deep_noise_suppression_mean_opinion_score(preds, 22_050, False)
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-4)
    torch.testing.assert_close(ours.DeepNoiseSuppressionMeanOpinionScore(22_050, False)(preds[0]), actual[0], **EXACT)


def test_a_gradient_is_never_lost_silently():
    preds = PREDS.clone().requires_grad_()
    for metric, function, arguments in (
        (ours.SignalDistortionRatio(), ours.functional.signal_distortion_ratio, [TARGET]),
        (
            ours.SpeechReverberationModulationEnergyRatio(16_000),
            lambda audio: ours.functional.speech_reverberation_modulation_energy_ratio(audio, 16_000),
            [],
        ),
    ):
        for call in metric, function:
            with pytest.raises(RuntimeError, match="has no gradient"):
                call(preds, *arguments)
            with torch.no_grad():
                assert call(preds, *arguments).equal(call(preds.detach(), *arguments))
        metric.update(preds, *arguments)
        assert metric.total == 12


def test_invalid_signals_are_rejected_or_left_out_and_padding_is_not_scored():
    target = TARGET * torch.tensor([1, 1, 1, 0])[:, None]
    with pytest.raises(ValueError, match=r"item \[3\]: the reference is silent.*on_error"):
        ours.SignalDistortionRatio().update(PREDS, target)
    with pytest.raises(RuntimeError, match="preds has shape"):
        ours.SignalDistortionRatio().update(PREDS, TARGET[0])
    metric = ours.SignalDistortionRatio(zero_mean=True, on_error="nan")
    metric.update(PREDS + 1, target, lengths=torch.tensor([20_000] * 4))
    expected = get_original("signal_distortion_ratio")(PREDS[:3, :20_000] + 1, TARGET[:3, :20_000], zero_mean=True)
    torch.testing.assert_close(metric.compute(), expected.mean())
    assert (metric.total, metric.failed) == (3, 1)


def compute_scores(items):
    text = torchmetrics.MetricCollection([option() for option in TEXT_CLASSES])
    audio = torchmetrics.MetricCollection(
        [ours.ShortTimeObjectiveIntelligibility(16_000), ours.SignalDistortionRatio()]
    )
    for item in items:
        text.update(HYPOTHESES[item], REFERENCES[item])
        audio.update(PREDS[item], TARGET[item])
    return {name: value.item() for name, value in (text.compute() | audio.compute()).items()}


def test_two_gloo_ranks_with_unequal_shards_give_the_pooled_score(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", next(name for _, name in socket.if_nameindex() if name in ("lo", "lo0")))
    torch.multiprocessing.spawn(run_rank, (tmp_path,), 2)
    for rank in range(2):
        assert pickle.loads((tmp_path / str(rank)).read_bytes()) == pytest.approx(compute_scores(range(4)), abs=1e-5)


def run_rank(rank, directory):
    torch.distributed.init_process_group("gloo", (directory / "store").as_uri(), rank=rank, world_size=2)
    (directory / str(rank)).write_bytes(pickle.dumps(compute_scores([[0], [1, 2, 3]][rank])))
    torch.distributed.destroy_process_group()
