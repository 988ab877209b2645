"""What every kind stores in the same way: the text rules, the vocabulary and the cache."""

import numpy as np

from foreword.model.cache import Cache
from foreword.store import Bundle
from foreword.text.lexicon import Lexicon
from foreword.text.normalize import NUMBERS_VERSION, Normalizer
from foreword.text.normalize.base import LOWER_IN_VERSION_1
from foreword.text.rules import UNRECORDED, TextRules
from foreword.text.splits import SPLITS
from foreword.text.tokenizers import TOKENIZERS, Tokenizer
from foreword.text.vocabulary import Vocabulary


def pack_rules(rules: TextRules) -> Bundle:
    metadata = {
        "tokenizer": rules.tokenizer.name,
        "tokenizer_version": rules.tokenizer.version,
        "split": rules.split,
        "normalize": list(rules.normalize.steps),
        "alphabet": rules.normalize.alphabet,
    }
    if rules.normalize.numbers_version != 1:  # a model that spells no numbers has the same file in every release
        metadata["numbers_version"] = rules.normalize.numbers_version
    if rules.folds_capital_unk:
        metadata["capital_unk"] = True
    return Bundle(metadata, rules.tokenizer.arrays())


def unpack_rules(bundle: Bundle) -> TextRules:
    metadata = bundle.metadata
    if "normalize" not in metadata:
        return version_1_rules(TOKENIZERS[metadata["tokenizer"], 1].from_arrays(bundle.arrays), metadata["lowercase"])
    tokenizer = TOKENIZERS[metadata["tokenizer"], metadata["tokenizer_version"]].from_arrays(bundle.arrays)
    numbers_version = metadata.get("numbers_version", 1)
    if numbers_version not in range(1, NUMBERS_VERSION + 1):
        raise ValueError(f"it has the unknown version {numbers_version!r} of the number rules")
    normalize = Normalizer(tuple(map(str, metadata["normalize"])), str(metadata["alphabet"]), numbers_version)
    if metadata["split"] not in SPLITS:
        raise ValueError(f"it has the unknown split {metadata['split']!r}")
    return TextRules(tokenizer, normalize, metadata["split"], knows_capital_unk="capital_unk" in metadata)


def version_1_rules(tokenizer: Tokenizer, lowercase: bool) -> TextRules:
    return TextRules(tokenizer, Normalizer((LOWER_IN_VERSION_1,) if lowercase else ()), knows_capital_unk=False)


def imported_rules(stored: TextRules) -> TextRules:
    """`UNRECORDED` if the stored rules are plain, since ARPA and KenLM files record none; else the stored rules."""
    return UNRECORDED if stored.is_plain else stored


def pack_lexicon(lexicon: Lexicon) -> Bundle:
    words = Bundle({}, {"vocabulary": np.frombuffer(lexicon.vocabulary.spellings, np.uint8)})
    if lexicon.usual_spellings:
        words.arrays["usual_spellings"] = np.frombuffer(lexicon.usual_spellings, np.uint8)
    return words | pack_rules(lexicon.rules)


def unpack_lexicon(bundle: Bundle) -> Lexicon:
    usual_spellings = bundle.arrays["usual_spellings"].tobytes() if "usual_spellings" in bundle.arrays else b""
    return Lexicon(unpack_rules(bundle), Vocabulary(bundle.arrays["vocabulary"].tobytes()), usual_spellings)


def unpack_cache(bundle: Bundle) -> Cache | None:
    return Cache(**bundle.metadata["cache"]) if bundle.metadata["cache"] else None
