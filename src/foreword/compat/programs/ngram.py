"""SRILM's `ngram`: mix, prune, write and evaluate models."""

import argparse

from foreword.api.load import load_backend
from foreword.compat.programs import srilm
from foreword.compat.programs.parser import Parser, between
from foreword.compat.programs.srilm_perplexity import print_perplexity
from foreword.errors import ForewordError, warn
from foreword.mixture.backend import Mixture
from foreword.mixture.merge import merged
from foreword.model.backend import Backend
from foreword.model.file_format import ReadOptions
from foreword.ngram.backend import BackoffModel, NgramModel
from foreword.runtime import files
from foreword.text.corpus import Corpus

_FURTHER = srilm.NUMBERED[1:]


def _parser() -> Parser:
    about = "Evaluate, mix, prune or write a model, with the flags of SRILM's ngram."
    parser = srilm.new_parser("ngram", "-lm MODEL [FLAGS]", about)
    weight = between(float, 0, 1)
    parser.flag("-lm", required=True, metavar="FILE", help="A .fw, ARPA or KenLM file.")
    parser.flag("-ppl", metavar="FILE", help="Print the perplexity of this text.")
    parser.flag("-debug", type=int, choices=range(3), default=0, help="1 adds each sentence, and 2 each word.")
    parser.flag("-mix-lm", metavar="FILE", help="Mix this in, with the weight that is left.")
    parser.flag("-lambda", dest="weight", type=weight, default=0.5, metavar="X", help="That of -lm (default: 0.5).")
    parser.epilog = "-mix-lm2 FILE -mix-lambda2 X adds a third model, and so on up to 9."
    for number in _FURTHER:
        parser.flag(f"-mix-lm{number}")
        parser.flag(f"-mix-lambda{number}", type=weight, default=0.0)
    parser.flag("-bayes", type=int, choices=[0], help="Mix as the text is scored, and not into one model.")
    parser.flag("-write-lm", metavar="FILE", help="Write the model, in ARPA.")
    return parser


def _weighted_paths(flags: argparse.Namespace) -> list[tuple[str, float]]:
    further = [(getattr(flags, f"mix_lm{number}"), getattr(flags, f"mix_lambda{number}")) for number in _FURTHER]
    if flags.mix_lm is None and not any(path or weight for path, weight in further):
        return [(flags.lm, 1.0)]
    rest = 1 - flags.weight - sum(weight for _, weight in further)
    if rest < -1e-4:
        raise ForewordError(f"-lambda and -mix-lambdaN add up to {1 - rest:g}; -mix-lm gets what they leave of 1")
    weighted = [(flags.lm, flags.weight), (flags.mix_lm, max(0, rest)), *further]
    for number, (path, weight) in enumerate(weighted):
        if path is None and weight > 1e-4:
            raise ForewordError(f"-mix-lm{number if number > 1 else ''} has the weight {weight:g}; name its model")
    return [(path, weight) for path, weight in weighted if path is not None]


def _opened(path: str, flags: argparse.Namespace) -> Backend:
    model = load_backend(path, ReadOptions(like_srilm=True))
    order = flags.order or srilm.DEFAULT_ORDER
    if not isinstance(model, BackoffModel) or model.order <= order:
        return model
    whole = model.as_trie(f"cut to order {order} (-order {model.order} keeps it whole)")
    if flags.order is None:
        warn(f"as in SRILM, {path} is cut to order {order}; for all of it, pass -order {model.order}")
    return NgramModel(whole.lexicon, whole.plain_trie().truncated(order), whole.settings)


def run(arguments: list[str]) -> None:
    parser = _parser()
    flags = parser.parse(arguments)
    if flags.ppl is None and flags.write_lm is None:
        parser.error("give -ppl or -write-lm")
    text = None if flags.ppl is None else Corpus(flags.ppl, encoding=flags.encoding)
    if flags.write_lm is not None:
        files.refuse_unsafe_output(flags.write_lm, [flags.ppl], writes_model=True)
    paths, weights = zip(*_weighted_paths(flags), strict=True)
    model, *others = parts = [_opened(path, flags) for path in paths]
    if others:
        ngrams = [part for part in parts if isinstance(part, BackoffModel)]
        if len(ngrams) == len(parts) and flags.bayes is None:
            model = merged(Mixture([part.as_trie("merged (-bayes 0 mixes it as it is)") for part in ngrams], weights))
        else:
            model = Mixture(parts, weights)
    if flags.prune or flags.write_lm is not None:
        if not isinstance(model, BackoffModel):
            raise ForewordError(f"-prune and -write-lm need n-gram models and no -bayes, and this is a {model.kind}")
        model = model.as_trie("pruned or written")
        trie = srilm.pruned(model.source_trie(), flags.prune)
        model = NgramModel(model.lexicon, trie, model.settings)
        if flags.write_lm is not None:
            srilm.write_model(flags.write_lm, trie, model.vocabulary, flags.map_unk)
    if text:
        print_perplexity(model, text, flags.debug, flags.map_unk, flags.unk)
