"""Write an n-gram model as a KenLM binary."""

from collections.abc import Iterable, Iterator, Sequence

from foreword.errors import warn
from foreword.ngram.backend import LOG10_UNLISTED, BackoffModel, NgramModel
from foreword.ngram.kenlm.backend import KenlmModel
from foreword.ngram.kenlm.layout import BinaryConfig, FileOffsets, file_offsets, header_of
from foreword.ngram.kenlm.write.probing import probing_segments
from foreword.ngram.kenlm.write.source import ExportedModel, Segment, exported_model
from foreword.ngram.kenlm.write.trie import TrieWriter
from foreword.runtime import files, progress
from foreword.runtime.files import FilePath

USUAL_MAX_ORDER = 6  # of KenLM, unless it was compiled for more


def warn_if_order_is_high(order: int) -> None:
    if order > USUAL_MAX_ORDER:
        warn(
            f"the model's order is {order}, and KenLM opens at most {USUAL_MAX_ORDER} unless it was compiled "
            f"with KENLM_MAX_ORDER={order} or more"
        )


def write_binary(
    path: FilePath,
    model: BackoffModel,
    config: BinaryConfig,
    *,
    log10_unknown: float = LOG10_UNLISTED,
    lower_orders: Sequence[BackoffModel] = (),
) -> None:
    """Write the file whole or not at all.

    `log10_unknown` is for a model whose file listed no `<unk>`. Rest costs come from `lower_orders`, which has a model
    of each order below the top.
    """
    if not model.lexicon.rules.is_plain:
        warn(
            f"a KenLM binary cannot record the tokenizer ({model.lexicon.rules.signature}), so text for that file "
            "must be tokenized beforehand; a .fw file keeps it"
        )
    warn_if_order_is_high(model.order)
    unchanged = log10_unknown == LOG10_UNLISTED and not lower_orders
    if isinstance(model, KenlmModel) and model.config == config and unchanged:
        write_segments(path, [(0, model.file.data)], len(model.file.data))  # even one that cannot list its n-grams
        return
    ngrams = model.as_trie("built again in another layout")
    source = exported_model(ngrams, log10_unknown)
    size = file_offsets(config, source.trie.sizes).end
    write_segments(path, _segments(source, config, ngrams, lower_orders), size)


def _segments(
    source: ExportedModel, config: BinaryConfig, model: NgramModel, lower_orders: Sequence[BackoffModel]
) -> Iterator[Segment]:
    offsets = file_offsets(config, source.trie.sizes)
    yield 0, header_of(config, source.trie.sizes)
    spellings = source.spellings
    if config.model_type.trie:
        writer = TrieWriter(source, config, offsets)
        yield from writer.segments()
        words = spellings.split(b"\n")
        spellings = b"\n".join([*map(words.__getitem__, writer.words.tolist()), b""])
    else:
        rests = [(lower, model.vocabulary.ids_in(lower.vocabulary)) for lower in lower_orders]
        yield from probing_segments(source, offsets, rests, model.room)
    yield spellings_segment(spellings, config, offsets)


def spellings_segment(spellings: bytes, config: BinaryConfig, offsets: FileOffsets) -> Segment:
    return offsets.end, spellings.replace(b"\n", b"\0") if config.has_vocabulary else b""


def write_segments(path: FilePath, segments: Iterable[Segment], size: int) -> None:
    """The segments come in order, so the output may be a pipe. `size` is for the progress bar."""
    with files.writing_plain(path) as stream, progress.bar("Writing KenLM's binary", size) as report:
        written = 0
        for start, content in segments:
            written += stream.write(bytes(int(start) - written))
            written += stream.write(content if isinstance(content, bytes) else content.data)
            del content  # so that a table is freed before the next is made
            report(written)
