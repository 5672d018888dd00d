"""The metrics as functions of one batch, predictions first."""

from ffas_fast.compat.torchmetrics.functional.audio import (
    deep_noise_suppression_mean_opinion_score,
    perceptual_evaluation_speech_quality,
    short_time_objective_intelligibility,
    signal_distortion_ratio,
    speech_reverberation_modulation_energy_ratio,
)
from ffas_fast.compat.torchmetrics.functional.text import (
    char_error_rate,
    match_error_rate,
    word_error_rate,
    word_information_lost,
    word_information_preserved,
)

__all__ = [
    "char_error_rate",
    "deep_noise_suppression_mean_opinion_score",
    "match_error_rate",
    "perceptual_evaluation_speech_quality",
    "short_time_objective_intelligibility",
    "signal_distortion_ratio",
    "speech_reverberation_modulation_energy_ratio",
    "word_error_rate",
    "word_information_lost",
    "word_information_preserved",
]
