"""KenLM's `build_binary`: write a model as a probing or a trie binary, or tell their sizes."""

import argparse
import math
import sys
from functools import partial

from foreword.compat.programs.parser import Parser, between, memory_size, temp_folder
from foreword.errors import ForewordError
from foreword.model.storage.file_format import ReadOptions
from foreword.ngram.backend import LOG10_UNLISTED, BackoffModel, require_backoff
from foreword.ngram.io.arpa_conversion import ArpaConversion
from foreword.ngram.kenlm import layout
from foreword.ngram.kenlm.layout import BinaryConfig
from foreword.ngram.kenlm.write.job import write_binary
from foreword.registry.opening import is_arpa, open_model, warn_if_irregular
from foreword.runtime import files
from foreword.runtime.disk import Scratch

_NO_UNKNOWN = "it has no <unk>"
_FLAG_FOR_FAULT = {"it has no <s>": "s", "it has no </s>": "s", "log10 probability above 0": "i"}
_DEFAULT_VALUE_BITS = 8
_DEFAULT_POINTER_BITS = 22


def _parser() -> Parser:
    parser = Parser(
        "build_binary",
        "[FLAGS] [probing|trie] MODEL [OUTPUT]",
        "Write a KenLM binary, with the flags of KenLM's build_binary. With no OUTPUT, print the size of each kind.",
    )
    parser.add_argument("words", nargs="+", metavar="MODEL", help="A .fw, ARPA or KenLM file.")
    bits = between(int, 1, layout.MAX_VALUE_BITS)
    parser.flag("-q", type=bits, metavar="BITS", help="Quantise a trie's probabilities.")
    parser.flag("-b", type=bits, metavar="BITS", help="The bits of its back-offs (default: as -q).")
    parser.flag("-a", type=between(int, 0, 255), metavar="BITS", help="Compress up to so many bits of its pointers.")
    multiplier = between(float, 1, layout.MAX_MULTIPLIER)
    parser.flag("-p", type=multiplier, default=1.5, metavar="X", help="Hash buckets for each n-gram (default: 1.5).")
    log10 = between(float, -1e30, 0)
    parser.flag("-u", type=log10, default=LOG10_UNLISTED, metavar="LOG10", help="For a missing <unk> (default: -100).")
    parser.switch("-s", help="Accept a model without <s> or </s>.")
    parser.switch("-i", help="Accept log10 probabilities above 0, as 0.")
    parser.switch("-v", help="Leave out the vocabulary strings.")
    parser.flag("-r", type=str.split, metavar='"MODEL..."', help="Add rest costs, from a model of each lower order.")
    parser.flag("-w", choices=("mmap", "after"), help="Not needed here.")
    parser.flag("-T", "-t", type=temp_folder, metavar="PATH", help="Where temporary files go.")
    parser.flag("-S", "-m", type=memory_size, metavar="SIZE", help="The memory for ARPA to probing, such as 4G.")
    return parser


def _config(model_type: layout.ModelType, flags: argparse.Namespace) -> BinaryConfig:
    prob_bits = flags.q or _DEFAULT_VALUE_BITS
    pointer_bits = _DEFAULT_POINTER_BITS if flags.a is None else flags.a
    return BinaryConfig(
        model_type,
        flags.p,
        prob_bits if model_type.quantised else 0,
        (flags.b or prob_bits) if model_type.quantised else 0,
        pointer_bits if model_type.compressed_pointers else 0,
        has_vocabulary=not flags.v,
    )


def _model_type(name: str, flags: argparse.Namespace) -> layout.ModelType:
    if name == "probing":
        if flags.q:
            raise ForewordError("only a trie can be quantised; put `trie` before the model's name, or leave out -q")
        return layout.PROBING_WITH_REST_COSTS if flags.r else layout.PROBING
    if name != "trie":
        raise ForewordError(f"the type of binary is {name!r}; it must be probing or trie")
    if flags.r:
        raise ForewordError("only a probing binary has rest costs; leave out -r or `trie`")
    if flags.q:
        return layout.QUANTISED_TRIE if flags.a is None else layout.QUANTISED_ARRAY_TRIE
    return layout.TRIE if flags.a is None else layout.ARRAY_TRIE


def _opened(path: str, encoding: str) -> tuple[BackoffModel, list[str]]:
    model, faults = open_model(path, ReadOptions(encoding, "cpu", thorough=True))
    message = f"a KenLM binary holds only n-gram models, and {path} is of the kind {model.kind}{model.ngram_advice}"
    return require_backoff(model, message), faults


def _check_faults(path: str, flags: argparse.Namespace, faults: list[str]) -> None:
    """As in KenLM, some faults are refused unless a flag allows them. The others get a warning."""
    name = files.display_name(path)
    others = []
    for fault in faults:
        flag = next((flag for words, flag in _FLAG_FOR_FAULT.items() if words in fault), None)
        if flag is None:
            others.append(f"{_NO_UNKNOWN}, which therefore scores {flags.u:g}" if _NO_UNKNOWN in fault else fault)
        elif not getattr(flags, flag):
            raise ForewordError(f"{name} is irregular: {fault}; pass -{flag} to accept that")
    warn_if_irregular(path, others)


def _lower_orders(model: BackoffModel, flags: argparse.Namespace) -> list[BackoffModel]:
    if not flags.r:
        return []
    lower = [_opened(path, flags.encoding)[0] for path in flags.r]
    if (orders := [each.order for each in lower]) != list(range(1, max(2, model.order))):
        raise ForewordError(
            f"-r names models of the orders {orders}; it needs one of each order from 1 to {max(1, model.order - 1)}"
        )
    return lower


def _sizes(counts: list[int], flags: argparse.Namespace) -> str:
    """KenLM's table of sizes, which leave out the header and the vocabulary strings."""
    counts = counts if len(counts) > 1 else [*counts, 0]
    all_offsets = [layout.file_offsets(_config(model_type, flags), counts) for model_type in layout.MODEL_TYPES]
    sizes = [each.end - each.vocab_start for each in all_offsets]
    power = next((power for power in range(3) if min(sizes) < 10 * 1024 ** (power + 1)), 3)
    width = max(2, math.ceil(math.log10(max(sizes) / 1024**power)))
    full = _config(layout.QUANTISED_ARRAY_TRIE, flags)
    bits = f"-q {full.prob_bits} -b {full.backoff_bits}"
    notes = [
        f"assuming -p {flags.p:g}",
        f"assuming -r models -p {flags.p:g}",
        "without quantization",
        f"assuming {bits} quantization",
        f"assuming -a {full.pointer_bits} array pointer compression",
        f"assuming -a {full.pointer_bits} {bits} array pointer compression and quantization",
    ]
    rows = (
        f"{'trie' if model_type.trie else 'probing':<8}{size // 1024**power:>{width}} {note}"
        for model_type, size, note in zip(layout.MODEL_TYPES, sizes, notes, strict=True)
    )
    return "\n".join(["Memory estimate for binary LM:", f"{'type':<8}{' kMG'[power] + 'B':>{width}}", *rows])


def run(arguments: list[str]) -> None:
    parser = _parser()
    flags = parser.parse(arguments)
    if flags.b and not flags.q:
        raise ForewordError("-b needs -q, since back-offs are quantised only along with probabilities")
    if (flags.b or flags.q) == 1:
        raise ForewordError("back-offs need at least 2 bits, since two codes are reserved; pass -b 2 or more")
    if flags.p == 1:
        raise ForewordError("-p is 1; it must be more, since probing needs empty buckets")
    if len(flags.words) > 3:
        parser.error(f"it takes a type, a model and an output, and got {len(flags.words)} arguments")
    if len(flags.words) == 2 and flags.words[0] in ("probing", "trie"):
        raise ForewordError("name the output after the model; for the sizes alone, leave out the type")
    if len(flags.words) == 1:
        print(_sizes(_opened(flags.words[0], flags.encoding)[0].info()["ngram_counts"], flags), file=sys.stderr)
        return
    name, source, output = ["probing", *flags.words][-3:]
    config = _config(_model_type(name, flags), flags)
    files.refuse_unsafe_output(output, [source, *(flags.r or [])], writes_model=True)
    check_faults = partial(_check_faults, source, flags)
    if config.model_type is layout.PROBING and is_arpa(source):
        with ArpaConversion(source, flags.encoding, flags.S, Scratch(flags.T, output), check_faults) as conversion:
            conversion.write_probing(output, config, flags.u)
    else:  # -S is not applied, since it could only refuse what KenLM builds
        model, faults = _opened(source, flags.encoding)
        check_faults(faults)
        write_binary(output, model, config, log10_unknown=flags.u, lower_orders=_lower_orders(model, flags))
    print("SUCCESS", file=sys.stderr)
