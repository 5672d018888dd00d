"""Speech recognition. Importing this package does not import torch; loading a checkpoint does."""

from ffas_fast.asr.transcriber import Transcriber, Wav2Vec2

__all__ = ["Transcriber", "Wav2Vec2"]
