"""What the files of all kinds hold alike: the text rules, the vocabulary and the cache."""

import numpy as np

from foreword.model.cache import Cache
from foreword.store import Bundle
from foreword.text.lexicon import Lexicon
from foreword.text.rules import UNRECORDED, TextRules
from foreword.text.tokenizers import TOKENIZERS
from foreword.text.vocabulary import Vocabulary


def pack_rules(rules: TextRules) -> Bundle:
    return Bundle({"tokenizer": rules.tokenizer.name, "lowercase": rules.lowercase}, rules.tokenizer.arrays())


def unpack_rules(bundle: Bundle) -> TextRules:
    tokenizer = TOKENIZERS[bundle.metadata["tokenizer"]].from_arrays(bundle.arrays)
    return TextRules.of(tokenizer, lowercase=bool(bundle.metadata["lowercase"]))


def imported_rules(stored: TextRules) -> TextRules:
    """The rules of a stored model that came from another tool's file. There, plain ones mean that none is known."""
    return UNRECORDED if stored.is_plain else stored


def pack_lexicon(lexicon: Lexicon) -> Bundle:
    words = Bundle({}, {"vocabulary": np.frombuffer(lexicon.vocabulary.spellings, np.uint8)})
    return words | pack_rules(lexicon.rules)


def unpack_lexicon(bundle: Bundle) -> Lexicon:
    return Lexicon(unpack_rules(bundle), Vocabulary(bundle.arrays["vocabulary"].tobytes()))


def unpack_cache(bundle: Bundle) -> Cache | None:
    return Cache(**bundle.metadata["cache"]) if bundle.metadata["cache"] else None
