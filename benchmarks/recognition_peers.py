"""transformers as a careful user runs it: greedy, in batches of clips of similar length."""

import numpy as np
import torch

SAMPLE_RATE = 16_000


def transcribe_with_ctc_model(model, processor, clips, batch_size=1):
    order, texts = np.argsort([len(clip) for clip in clips]), []
    for start in range(0, len(clips), batch_size):
        batch = [clips[index] for index in order[start : start + batch_size]]
        values = processor(batch, sampling_rate=SAMPLE_RATE, padding=True, return_tensors="pt").input_values
        with torch.inference_mode():
            texts += processor.batch_decode(model(values.to(model.device, model.dtype)).logits.argmax(-1).cpu())
    return [texts[index] for index in np.argsort(order)]


def transcribe_with_whisper_pipeline(pipeline, clips, batch_size=1):
    """The pipeline's default of five beams is slower."""
    order = np.argsort([len(clip) for clip in clips])
    options = {"language": "en", "task": "transcribe", "num_beams": 1, "max_new_tokens": None}
    if max(map(len, clips)) > 30 * SAMPLE_RATE:  # the pipeline cannot batch recordings of unequal length
        padding = {"truncation": False, "padding": "longest", "return_attention_mask": True}
        features = pipeline.feature_extractor(clips, sampling_rate=SAMPLE_RATE, return_tensors="pt", **padding)
        tokens = pipeline.model.generate(**features.to(pipeline.device), **options, return_timestamps=True)
        return pipeline.tokenizer.batch_decode(tokens, skip_special_tokens=True)
    results = pipeline([clips[index] for index in order], batch_size=batch_size, generate_kwargs=options)
    return [results[index]["text"].strip() for index in np.argsort(order)]
