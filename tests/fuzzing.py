"""Feed a reader damaged files: `python tests/fuzzing.py READER CASES`, for a reader that `READERS` names.

Each must be refused with a `ForewordError`, or work. A crash, a hang or a runaway allocation ends the process, and the
file that caused it stays in the working folder.
"""

import faulthandler
import functools
import gzip
import io
import json
import random
import re
import shutil
import sys
import tarfile
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

import foreword
from foreword import store
from foreword.classify.labelled import read_labelled
from foreword.classify.settings import DataSettings
from foreword.compat import kenlm
from foreword.compat.pyctcdecode import BeamSearchDecoderCTC
from foreword.text.labels import alphabet_of, read_labels, usual_width
from foreword.text.word_lists import read_word_list
from foreword.uses.correct import job as correcting
from foreword.uses.decode.files.audio import check_audio, read_audio
from foreword.uses.decode.files.utterances import find_recordings, with_references
from foreword.uses.decode.hotwords import read_hotwords, spell_hotwords
from foreword.uses.rescore.job import rescore_lists
from foreword.uses.rescore.settings import RescoringSettings
from foreword.uses.stimuli import read_stimuli

FILES = Path(__file__).parent / "files"
TEXT = ["the cat sees a dog", "a b c", "zzz b a", "the the the old dog", ""]
RECORD_FORMATS = ("jsonl", "json", "csv", "tsv", "parquet")
NBEST = [
    json.dumps([{"input": ["a b", "b a c"], "output": "a b", "score": [-1.5, -2]}] * 3, indent=1),
    '{"id": "u", "input": ["a b", "c"], "output": "a"}\n{"id": "v", "input": ["b"], "output": "b"}\n',
    "u-1 a b\nu-2 b a c\nv-1\nv-2 c\n",
    "-10.5 -3 2 a b\n-11 -4.25 3 b a c\n",
    "0 ||| a b ||| f= 1 2 ||| -1.5\n0 ||| c ||| f= 1 3 ||| -2\n1 ||| b ||| f= 0 0 ||| -3e1\n",
]
MANIFESTS = {
    "m.csv": 'path,text,id\na.wav,"the cat, too",u1\nb.npy,a dog,u2\n',
    "m.tsv": "audio\toffset\tduration\tsentence\na.wav\t0\t1.5\tthe cat\na.wav\t1,5\t2\tsees\n",
    "m.jsonl": '{"audio_filepath": "a.wav", "offset": 0.5, "duration": 1, "text": "a b", "id": 7}\n',
    "m.json": '[{"audio": {"path": "a.wav"}, "text": "a b"}, {"audio": {"path": "b.npy"}, "text": null}]',
}
TRANSCRIPTS = {
    "text": "a the cat\nb.npy a dog\n",
    "r.csv": 'id;text\na;"the; cat"\nb;a dog\n',
    "r.jsonl": '{"id": "a", "text": "the cat"}\n{"id": "b", "text": "a dog"}\n',
}
HOTWORDS = {
    "plain": '# names\nOkafor\n"Route 66"\nold dog\n',
    "weighted": "Okafor 20\nold dog -2,5\ncat 1e1\n",
    "h.csv": 'phrase,weight\n"dog, old",3\ncat,\n',
    "h.jsonl": '{"phrase": "old dog", "weight": 3}\n{"phrase": "cat", "weight": null}\n',
    "unweighted.json": '[{"hotword": "old dog"}, {"hotword": "cat"}]',
    "list.json": '["old dog", "cat"]',
    "dict.json": '{"old dog": 3, "cat": -1.5}',
}
WORD_LISTS = {
    "plain": 'the\ncat\n"dog"\né\n',
    "one-line": "the, cat, dog",
    "counted": "the 100\ncat 1,000\ndog 2\n",
    "w.csv": 'My words\nrank,word,count\n1,the,9\n2,"a,b",3\n3,dog,1\n',
    "w.json": '["the", "cat", "dog"]',
    "ids.json": '{"the": 0, "cat": 1}',
}
LABELS = {
    "l.json": '["", " ", "a", "b"]',
    "vocab.json": '{"<pad>": 0, "|": 1, "a": 2, "b": 3}',
    "mms.json": '{"eng": {"<pad>": 0, "|": 1, "a": 2}}',
    "tokenizer.json": '{"model": {"vocab": [["▁", 0], ["a", -1]]}, "added_tokens": [{"id": 2, "content": "<pad>"}]}',
    "tokens.txt": "<blk> 0\n▁ 1\na 2\nb 3\n#0 4\n",
    "dict.ltr.txt": "| 90\na 50\nb 7\n",
    "label_encoder.txt": "'<blank>' => 0\n' ' => 1\n'a' => 2\n================\n'blank_label' => '<blank>'\n",
    "l.csv": "id,label\n0,<blank>\n1,|\n2,a\n",
    "config.yaml": "decoder:\n  vocabulary:\n  - ' '\n  - a\n  - \"b\"\nlabels: [a, b]\n",
}
TYPED_PAIRS = {
    "p.csv": 'typed,right\nteh cat,the cat\n"a, dgo","a, dog"\n',
    "p.jsonl": '{"typed": "teh cat", "right": "the cat"}\n{"typed": "a dgo", "right": "a dog"}\n',
}
MINIMAL_PAIRS = {
    "p.tsv": "the cat sees\tthe cat see\na dog likes\ta dog like\n",
    "p.jsonl": '{"sentence_good": "the cat sees", "sentence_bad": "the cat see", "UID": "agreement"}\n' * 2,
}
STIMULI = {
    "s.csv": 'Study 1\n\nitem,word\n1,the\n1,"cat,"\n2,dog\n',
    "s.tsv": "word\titem\tms\nthe\t1\t250\ncat\t1\t\n",
}
LABELLED = {
    "fasttext": "__label__a the cat\n__label__b a dog\n",
    "l.csv": 'label,text\na,"the cat sees a dog\nmenu"\nthe old dog sees a cat,the old dog sees a cat\n',
    "l.jsonl": '{"label": "the cat sees a dog", "text": "menu\\nthe cat sees a dog"}\n{"label": 1, "text": "a"}\n',
}
# What a slip of the hand or of a script puts in a cell. The last is half of a character, as JSON writes it.
ODD_VALUES = [
    *[b"", b" ", b"\n", b"\r", b"\t", b",", b";", b'"', b"'", b"\\", b"\0", b"\xef\xbb\xbf", "²".encode()],
    *[b"null", b"true", b"[]", b"{}", b'[["a"]]', b'{"a": 1}', b'""', b"[" * 2000],
    *[b"0", b"-1", b"1.5", b"1e999", b"NaN", b"9" * 400, b"9" * 5000, b"a" * 5000, rb'"\u0000"', rb'"\ud83d"'],
]


class Reader(NamedTuple):
    seeds: Callable[[], list[tuple[str, bytes]]]  # whole files, with their names. It may write others that they need
    use: Callable[[Path], object]
    damage: Callable[[bytes, random.Random], bytes]


def damaged(whole, draw):
    changed = bytearray(whole)
    if draw.random() < 0.2:
        return changed[: draw.randrange(len(whole))]
    for _ in range(draw.choice([1, 1, 2, 5, 20])):
        at = draw.randrange(len(whole))
        changed[at] = draw.choice([draw.randrange(256), draw.choice(whole), 0, 255, whole[at] ^ 1 << draw.randrange(8)])
    return changed


def damaged_fw(whole, draw):
    """An open tests the header's checksum, so most of the damage goes to the arrays, or to numbers under a new one."""
    end, way = 8 + int.from_bytes(whole[:8], "little"), draw.random()
    if way < 0.2:
        return damaged(whole, draw)
    if way < 0.8:
        return whole[:end] + damaged(whole[end:], draw)
    at = draw.choice([digit.start() for digit in re.finditer(rb"\d", whole[8:end])])
    header = whole[8 : 8 + at] + b"%d" % draw.randrange(10) + whole[9 + at : end]
    return whole[:8] + store._with_checksum(header) + whole[end:]


def damaged_text(whole, draw):
    """Most changed bytes only break the syntax, so this mostly swaps a value, a word or a mark for an odd one."""
    if draw.random() < 0.3:
        return damaged(whole, draw)
    pieces = re.findall(rb'"[^"\n]*"|[\w.]+|.', whole, re.DOTALL)
    values = [at for at, piece in enumerate(pieces) if len(piece) > 1 or piece.isalnum()]
    for _ in range(draw.choice([1, 1, 2])):
        at = draw.choice(values if draw.random() < 0.7 else range(len(pieces)))
        pieces[at] = draw.choice(ODD_VALUES if draw.random() < 0.8 else pieces)
    return b"".join(pieces)


@functools.cache
def ranker():
    return foreword.load(FILES / "format-1/ngram.fw")


def texts(by_name):
    return lambda: [(name, text.encode()) for name, text in by_name.items()]


def stored(pattern):
    return lambda: [("damaged", path.read_bytes()) for path in sorted(FILES.glob(pattern))]


def in_copy(folder, *names):
    """Files that are opened along with the rest of their folder."""

    def seeds():
        shutil.copytree(FILES / folder, ".", dirs_exist_ok=True)
        return [(name, Path(name).read_bytes()) for name in names]

    return seeds


def arpa_seeds():
    ranker().save("seed.arpa")
    arpa = Path("seed.arpa").read_bytes()
    return [("damaged", whole) for whole in (arpa, arpa, arpa.replace(b"\t", b" "), gzip.compress(arpa, mtime=0))]


def nbest_seeds():
    return [("damaged", text.encode()) for text in NBEST]


def record_seeds(suffix):
    records = [{"n": -1.5e3, "meta": {"a": [True, None]}, "text": f'{text}\n"é😀",\t'} for text in TEXT]
    foreword.filter(ranker(), records, field="text", output=f"seed.{suffix}", keep=1)
    return [(f"damaged.{suffix}", Path(f"seed.{suffix}").read_bytes())]


def wet_seeds():
    pages = [("warcinfo", "a: b\r\n"), *(("conversion", f"{text}\né\n") for text in TEXT)]
    headers = "WARC/1.0\r\nWARC-Type: {}\r\nWARC-Target-URI: u\r\nWARC-Block-Digest: sha1:A\r\nContent-Length: {}\r\n"
    records = [f"{headers.format(kind, len(text.encode()))}\r\n{text}\r\n\r\n".encode() for kind, text in pages]
    members = [gzip.compress(record, mtime=0) for record in records]
    return [*[("damaged.wet", b"".join(records))] * 3, ("damaged.wet.gz", b"".join(members))]


def beside_recordings(by_name):
    def seeds():
        Path("a.wav").touch()
        Path("b.npy").touch()
        return texts(by_name)()

    return seeds


def label_seeds():
    config = tarfile.TarInfo("./model_config.yaml")
    config.size = len(content := LABELS["config.yaml"].encode())
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        archive.addfile(config, io.BytesIO(content))
    nemo = file.getvalue()[:2048]  # the rest is padding
    return [*texts(LABELS)(), ("a.nemo", nemo), ("a.nemo", gzip.compress(nemo, mtime=0))]


def audio_seeds():
    """They are short, so that much of the damage falls in their headers."""
    import soundfile

    sound = np.random.default_rng(0).uniform(-0.4, 0.4, (60, 2))
    seeds = []
    for kind in ("WAV", "RF64", "AIFF", "NIST", "FLAC", "MP3"):
        soundfile.write(file := io.BytesIO(), sound, 8000, format=kind)
        seeds.append(("damaged", file.getvalue()))
    return seeds


def frame_seeds():
    frames = np.eye(4, dtype=np.float32)
    np.save(single := io.BytesIO(), frames)
    np.savez_compressed(several := io.BytesIO(), a=frames, b=frames)
    return [("damaged.npy", single.getvalue()), ("damaged.npz", several.getvalue())]


def use_model(path):
    if path.read_bytes().count(b"classifier"):
        foreword.classify.load(path).predict(TEXT)
        return
    lm = foreword.load(path, mmap=True)  # so that damage reaches the kernels
    for use in [
        lambda: lm.evaluate(foreword.Corpus.from_lines(TEXT), shannon=True, cache=3),
        lambda: lm.score_tokens(TEXT[0], entropy=True),
        lambda: (lm.info(), lm.predict("the", prefix="c"), lm.generate("a", seed=0, max_tokens=3)),
        lambda: list(kenlm.Model(lm).full_scores(TEXT[2])),
        lambda: kenlm.Model(lm).score(TEXT[0]),
        lambda: lm.backend.kind in ("ngram", "class") and lm.backend.check_sums(None),
        lambda: (lm.find("a b"), lm.backend.phrases().overlaps(TEXT, 2)),
        lambda: lm.save("out.arpa"),
        lambda: foreword.prune(lm, size="70%"),
        lambda: foreword.mix([lm, lm], weights=[1, 1], merge=True),
    ]:
        with suppress(foreword.ForewordError):
            use()


def use_fine_tuned(path):
    lm = foreword.load(path, mmap=True, device="cpu")
    return lm.info(), lm.score_many(TEXT)


def use_nbest(path):
    rescore_lists([ranker().backend], str(path), RescoringSettings())


def use_records(path):
    with suppress(foreword.ForewordError):
        output = f"out.{RECORD_FORMATS[path.stat().st_size % 5]}"
        foreword.filter(ranker(), path, output=output, keep=0.5, annotate=True, skip_bad=True)
    ranker().evaluate(path)


def use_wet(path):
    with suppress(foreword.ForewordError):
        foreword.filter(ranker(), path, output="out.wet", keep=0.5, lines=True, annotate=True, skip_bad=True)
    use_records(path)


def use_manifest(path):
    for recording in find_recordings([str(path)], recognize=lambda _: []):
        f"{recording.name} {recording.reference}".encode()


def use_transcripts(path):
    for recording in with_references(find_recordings(["a.wav", "b.npy"], lambda _: []), str(path), "utf-8"):
        recording.reference.encode()


def use_hotwords(path):
    spell_hotwords(read_hotwords(path), "abcdefghijklmnopqrstuvwxyz", ranker().backend)


def use_labels(path):
    labels = read_labels(path)
    foreword.Decoder(labels, None).decode(9 * np.eye(usual_width(labels))).text.encode()
    alphabet_of(labels)


def use_typed_pairs(path):
    with suppress(foreword.ForewordError):
        "".join(correcting.read_references(str(path), "utf-8", "text")).encode()
    typed, right = correcting.read_pairs(str(path), "utf-8")
    "".join(typed + right).encode()


def use_labelled(path):
    with suppress(foreword.ForewordError):
        read_labelled(path, DataSettings(lines=True))
    found = read_labelled(path, DataSettings())
    "".join(found.labels + found.texts).encode()


def use_audio(path):
    check_audio(str(path))
    list(read_audio(str(path), 16_000))


def use_frames(path):
    decoder = foreword.Decoder(["", " ", "a", "b"], None)
    for recording in find_recordings([str(path)], None):
        decoder.decode(*recording.frames())


def use_saved_decoder(_):
    BeamSearchDecoderCTC.load_from_dir(".").decode(9 * np.eye(28)[[21, 9, 6, 1, 4, 2, 21]])


def use_personal(path):
    personal = foreword.Personal.load(path, ranker())
    personal.complete("the cat sees mor")
    personal.learn("the cat sees Moriarty")
    personal.save("saved.json")


READERS = {
    "fw": Reader(stored("format-?/*.fw"), use_model, damaged_fw),
    "arpa": Reader(arpa_seeds, use_model, damaged),
    "kenlm": Reader(stored("kenlm.*"), use_model, damaged),
    "fine-tuned": Reader(
        in_copy("fine-tuned", "adapters.fw", "all-weights.fw", "checkpoint"), use_fine_tuned, damaged_fw
    ),
    "nbest": Reader(nbest_seeds, use_nbest, damaged),
    "nbest-values": Reader(nbest_seeds, use_nbest, damaged_text),
    **{suffix: Reader(functools.partial(record_seeds, suffix), use_records, damaged) for suffix in RECORD_FORMATS},
    "wet": Reader(wet_seeds, use_wet, damaged_text),
    "manifest": Reader(beside_recordings(MANIFESTS), use_manifest, damaged_text),
    "transcripts": Reader(beside_recordings(TRANSCRIPTS), use_transcripts, damaged_text),
    "hotwords": Reader(texts(HOTWORDS), use_hotwords, damaged_text),
    "words": Reader(texts(WORD_LISTS), lambda path: "".join(read_word_list(path)).encode(), damaged_text),
    "labels": Reader(label_seeds, use_labels, damaged_text),
    "typed-pairs": Reader(texts(TYPED_PAIRS), use_typed_pairs, damaged_text),
    "minimal-pairs": Reader(texts(MINIMAL_PAIRS), lambda path: ranker().evaluate_pairs(path), damaged_text),
    "stimuli": Reader(texts(STIMULI), lambda path: read_stimuli(path, "word", "utf-8", ["item"]), damaged_text),
    "labelled": Reader(texts(LABELLED), use_labelled, damaged_text),
    "audio": Reader(audio_seeds, use_audio, damaged),
    "frames": Reader(frame_seeds, use_frames, damaged),
    "saved-decoder": Reader(
        in_copy("format-2/decoder", "alphabet.json", "language_model/attrs.json", "language_model/unigrams.txt"),
        use_saved_decoder,
        damaged_text,
    ),
    "personal": Reader(stored("format-2/personal.json"), use_personal, damaged_text),
}


def put(path, content):
    path.unlink(missing_ok=True)  # the one before may still be mapped
    path.write_bytes(content)


def fuzz(name, cases, before_case=lambda: None):
    """How many damaged files worked, and how many were refused. They are written in the working folder."""
    reader, outcomes = READERS[name], Counter()
    with warnings.catch_warnings(action="ignore"):
        seeds = reader.seeds()
        for case in range(cases):
            file_name, whole = seeds[case % len(seeds)]
            put(path := Path(file_name), reader.damage(whole, random.Random(case)))
            before_case()
            try:
                reader.use(path)
                outcomes["worked"] += 1
            except foreword.ForewordError:
                outcomes["refused"] += 1
            put(path, whole)
    return outcomes


def fuzz_within_limits(name, cases, folder="."):
    """`fuzz`, for a process of its own. A hang ends it, and a runaway allocation fails."""
    faulthandler.enable()
    if hasattr(psutil, "RLIMIT_DATA"):
        psutil.Process().rlimit(psutil.RLIMIT_DATA, (3 << 30, 3 << 30))
    try:
        with chdir(folder):
            return fuzz(name, cases, lambda: faulthandler.dump_traceback_later(120, exit=True))  # time to compile
    finally:
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    print(json.dumps(fuzz_within_limits(sys.argv[1], int(sys.argv[2]))))
