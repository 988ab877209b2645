"""transformers' Trainer, at its defaults but for the learning rate.

    trainer_peer.py train MODEL TEXT LEARNING_RATE FOLDER   one pass, in bfloat16 and without padding
    trainer_peer.py time MODEL TEXT LEARNING_RATE FOLDER    prints the CPU seconds of a pass with neither

The first has the batches and the loss of the second, in a quarter of the time.
"""

import sys
import time
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

_IGNORED_LABEL = -100
_TIMED_STEPS = 30


def padded(examples: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
    rows = [torch.tensor(example["input_ids"]) for example in examples]
    labels = pad_sequence(rows, batch_first=True, padding_value=_IGNORED_LABEL)
    mask = labels != _IGNORED_LABEL
    return {"input_ids": labels.where(mask, 0), "attention_mask": mask.long(), "labels": labels}


def trainer_for(name: str, lines: list[str], folder: str, collate: Any, **arguments: Any) -> Any:
    """Each line is an example, between the start and end tokens, as Foreword reads it."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    start, end = tokenizer.bos_token_id, tokenizer.eos_token_id
    encoded = tokenizer(lines, add_special_tokens=False).input_ids
    return transformers.Trainer(
        transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32"),
        transformers.TrainingArguments(folder, num_train_epochs=1, save_strategy="no", use_cpu=True, **arguments),
        train_dataset=[{"input_ids": [start, *ids, end]} for ids in encoded],
        data_collator=collate,
        processing_class=tokenizer,
    )


def train(name: str, lines: list[str], learning_rate: float, folder: str) -> None:
    flattened = transformers.DataCollatorWithFlattening()
    trainer = trainer_for(name, lines, folder, flattened, learning_rate=learning_rate, bf16=True)
    trainer.train()
    trainer.save_model(folder)


def print_time(name: str, lines: list[str], learning_rate: float, folder: str) -> None:
    """Times the first steps, and scales that by the padded tokens of a whole pass."""
    timed_tokens = []

    def counted(examples: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
        batch = padded(examples)
        timed_tokens.append(batch["labels"].numel())
        return batch

    trainer = trainer_for(name, lines, folder, counted, learning_rate=learning_rate, max_steps=_TIMED_STEPS)
    began = time.process_time()
    trainer.train()
    seconds_a_token = (time.process_time() - began) / sum(timed_tokens[:_TIMED_STEPS])
    print(seconds_a_token * sum(batch["labels"].numel() for batch in trainer.get_train_dataloader()))


if __name__ == "__main__":
    action, model, text, rate, output = sys.argv[1:]
    sentences = Path(text).read_text(encoding="utf-8").splitlines()
    {"train": train, "time": print_time}[action](model, sentences, float(rate), output)
