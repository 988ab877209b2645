"""Small stand-ins for the files and the hub's models that the manual's examples name."""

import json
import re
from pathlib import Path

import numpy as np
from decode_twins import LETTERS, spoken_letters
from support import grammar_lines

QUOTED = [  # the words that the examples ask about
    "I am very glad to see you, my dear sister.",
    "She received a letter from his brother, Mr. Darcy.",
    "Did he see the king, or a man and a woman on the ship?",
]


def spoken(count, seed):
    """Lines in lower case, without digits or marks."""
    return [re.sub(r"\d", lambda digit: "aeioubcdfg"[int(digit[0])], line) for line in grammar_lines(count, seed)]


def prose(count, seed):
    return [f"{line.capitalize()}." for line in spoken(count, seed)] + QUOTED * (count // 30)


def json_lines(*records):
    return [json.dumps(record) for record in records]


def text_files():
    labelled = ["person\tshe was a poet", "other\tit is a ship"]
    nbest = json_lines([{"input": ["cat the", "the cat"], "output": "the cat"}])
    pages = json_lines({"text": "Home\nThe cat sees a dog.", "article": "The cat sees a dog."})
    return {
        **dict.fromkeys(["novel.txt", "train.txt", "books.txt", "web.txt", "reports.txt"], prose(200, 0)),
        "valid.txt": prose(30, 1),
        "test.txt": prose(30, 2),
        "other.txt": [line.replace("cat", "gnu") for line in prose(100, 3)],
        "calls.txt": spoken(100, 4),
        "queries.txt": [*spoken(100, 4), "show me flights", "list all fares"],
        "held-out.txt": spoken(10, 5),
        "more-calls.txt": spoken(10, 6),
        "notes.txt": ["Teh cat sees a dog."],
        "words.txt": ["the", "cat", "dog"],
        "names.txt": ["Okafor"],
        "typos.tsv": ["typed\tright", "Teh cat sees a dog.\tThe cat sees a dog."],
        "pairs.tsv": ["cat\tdog\t9", "cat\tthe\t1", "sees\tlikes\t7"],
        "labelled.tsv": labelled,
        "held-out.tsv": labelled,
        "languages/en.txt": ["the cat sleeps", "the dog barks", "the bird sings", "the sun shines"],
        "languages/de.txt": ["die Katze schläft", "der Hund bellt", "der Vogel singt", "die Sonne scheint"],
        "dev.json": nbest,
        "test.json": nbest,
        "crawl.jsonl": json_lines({"url": "a", "text": "The cat sees a dog."}, {"url": "b", "text": "dog dog"}),
        "blend.jsonl": json_lines({"text": "The cat sees a dog."}, {"text": "dog dog"}),
        "rated.jsonl": json_lines({"label": "good", "text": "The cat sees."}, {"label": "bad", "text": "dog dog"}),
        "pages.jsonl": pages,
        "new-pages.jsonl": pages,
        "labels.json": json_lines(LETTERS),
        "refs.txt": ["first the cat sees a dog"],
        "dev.csv": ["path,text", "audio/dev.wav,the cat sees a dog"],
        "shared/text/1.txt": spoken(50, 7),
        "shared/held-out/1.txt": spoken(10, 8),
    }


def write_text_files():
    for name, lines in text_files().items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    np.savez("calls.npz", first=spoken_letters("the cat sees a dog", "the cot sees a dug"))


def write_recordings(folder):
    import soundfile

    folder.mkdir()
    for seed, name in enumerate(["monday.wav", "tuesday.mp3", "dev.wav"]):
        soundfile.write(folder / name, np.random.default_rng(seed).uniform(-0.5, 0.5, 16_000), 16_000)


def write_sentencepiece(path):
    import sentencepiece

    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(spoken(100, 0)), model_writer=file, vocab_size=40, minloglevel=2
        )


def write_ccnet_model(path):
    import foreword

    write_sentencepiece(pieces := path.with_name("ccnet.model"))
    tokens = foreword.train([["a"]], tokenizer=str(pieces), order=1).backend.lexicon.rules.tokenizer.tokens
    foreword.train(list(map(tokens, spoken(100, 0))), order=2, output=path)


def write_published_model(path):
    import foreword

    foreword.train([line.split() for line in prose(200, 7)], order=5, output=path)


def write_language_model(folder):
    from tiny_transformers import save_model

    save_model(folder, max_position_embeddings=128)


def update_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def write_recognizer(folder):
    import tiny_recognizers as tiny

    if "whisper" in folder.name:
        tiny.saved_whisper(folder)
        update_json(folder / "tokenizer_config.json", tokenizer_class="WhisperTokenizer")  # for transformers' pipeline
        update_json(folder / "generation_config.json", max_new_tokens=8)
    elif "parakeet" in folder.name:
        tiny.saved_transducer(folder, "TDT")
    else:
        tiny.saved_ctc(folder, **tiny.WAV2VEC2)


# These take longer, so each is made only if a page has its name. `hf:NAME` means the folder NAME if there is one.
ON_DEMAND = {
    "audio": write_recordings,
    "en.sp.model": write_sentencepiece,
    "en.arpa.bin": write_ccnet_model,
    "published.arpa.gz": write_published_model,
    "openai-community/gpt2": write_language_model,
    "distilbert/distilgpt2": write_language_model,
    "HuggingFaceTB/SmolLM2-135M": write_language_model,
    "facebook/wav2vec2-base-960h": write_recognizer,
    "nvidia/parakeet-tdt-0.6b-v3": write_recognizer,
    "openai/whisper-base": write_recognizer,
}
