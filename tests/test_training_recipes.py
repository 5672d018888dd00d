"""The recipes of the training page, run by the real trainers."""

import json

import pytest

from tests.test_docs import BLOCK, ROOT

torch = pytest.importorskip("torch")

# Batches of two have rates of 2/2 and 0/4, whose mean is not the pooled 2/6.
REFERENCES = ["go", "see", "we left at noon"]
HYPOTHESES = ["no", "se", "we left at noon"]
WER, CER = 2 / 6, 2 / 20


def load_recipe(marker):
    blocks = BLOCK.findall((ROOT / "docs/training.md").read_text("utf-8"))
    names = {}
    exec(next(code for _, _, code in blocks if marker in code), names)
    return names


def test_the_lightning_step_pools_an_epoch_and_starts_the_next_afresh(tmp_path):
    lightning = pytest.importorskip("lightning")

    class Model:
        def transcribe(self, audio):
            return [HYPOTHESES[index] for index in audio]

    module = load_recipe("class Recogniser")["Recogniser"](Model())
    items = [{"audio": index, "text": text} for index, text in enumerate(REFERENCES)]
    trainer = lightning.Trainer(accelerator="cpu", logger=False, enable_progress_bar=False, default_root_dir=tmp_path)
    for epoch, wer, cer in (items, WER, CER), (items[2:], 0, 0):
        logged = trainer.validate(module, torch.utils.data.DataLoader(epoch, 2), verbose=False)
        assert logged == [pytest.approx({"val_wer": wer, "val_cer": cer})]


def test_compute_metrics_undoes_the_trainers_padding_and_keeps_double_letters(tmp_path):
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("accelerate")
    vocabulary = {token: index for index, token in enumerate([*"aefglnostw|", "<unk>", "<pad>"])}
    (tmp_path / "vocab.json").write_text(json.dumps(vocabulary))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(str(tmp_path / "vocab.json"))
    blank = tokenizer.pad_token_id

    class Model(torch.nn.Module):
        def forward(self, frames, labels):
            return {"loss": torch.tensor(0.0), "logits": torch.nn.functional.one_hot(frames).float()}

    def collate(items):
        return {
            key: torch.nn.utils.rnn.pad_sequence([torch.tensor(item[key]) for item in items], True, padding)
            for key, padding in (("frames", blank), ("labels", -100))
        }

    items = [
        {"frames": [frame for token in hypothesis for frame in (token, token, blank)], "labels": reference}
        for hypothesis, reference in zip(tokenizer(HYPOTHESES).input_ids, tokenizer(REFERENCES).input_ids, strict=True)
    ]
    names = load_recipe("def compute_metrics")
    trainer = transformers.Trainer(
        Model(),
        transformers.TrainingArguments(tmp_path, per_device_eval_batch_size=2, use_cpu=True, report_to="none"),
        data_collator=collate,
        compute_metrics=names["make_compute_metrics"](tokenizer),
        preprocess_logits_for_metrics=names["select_best_tokens"],
    )
    logged = trainer.evaluate(items)
    assert (logged["eval_wer"], logged["eval_cer"]) == pytest.approx((WER, CER))
