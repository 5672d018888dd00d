"""torchmetrics' speech metrics, under its names: `from ffas_fast.compat.torchmetrics.text import WordErrorRate`.

The migration page lists the deliberate differences.
"""

from ffas_fast.errors import import_extra

import_extra("torchmetrics", extra="torchmetrics", purpose="ffas_fast.compat.torchmetrics")

from ffas_fast.compat.torchmetrics import audio, functional, text  # noqa: E402
from ffas_fast.compat.torchmetrics.audio import (  # noqa: E402
    DeepNoiseSuppressionMeanOpinionScore,
    PerceptualEvaluationSpeechQuality,
    ShortTimeObjectiveIntelligibility,
    SignalDistortionRatio,
    SpeechReverberationModulationEnergyRatio,
)
from ffas_fast.compat.torchmetrics.text import (  # noqa: E402
    CharErrorRate,
    MatchErrorRate,
    WordErrorRate,
    WordInfoLost,
    WordInfoPreserved,
)

__all__ = [
    "CharErrorRate",
    "DeepNoiseSuppressionMeanOpinionScore",
    "MatchErrorRate",
    "PerceptualEvaluationSpeechQuality",
    "ShortTimeObjectiveIntelligibility",
    "SignalDistortionRatio",
    "SpeechReverberationModulationEnergyRatio",
    "WordErrorRate",
    "WordInfoLost",
    "WordInfoPreserved",
    "audio",
    "functional",
    "text",
]
