"""The rules of `foreword.text.prose` as regular expressions, over the same classes of characters."""

from functools import cache

import regex

from foreword.text.prose import properties, sentence_breaks


@cache
def _compiled(pattern):
    """In the pattern, <NAME|NAME> is a character with one of these properties."""

    def characters(found):
        return "[" + "".join(f"[{properties.CLASSES[getattr(properties, name)]}]" for name in found[1].split("|")) + "]"

    return regex.compile(regex.sub(r"<([A-Z_|]+)>", characters, pattern), regex.VERSION1 | regex.VERBOSE)


_IDLE_JOINERS = _compiled(r"(?<!<EXTEND|PICTOGRAPH>) (?:(?<!<UNCASED>)<JOINER>+ | <JOINER>(?!<LETTER>))")
_WORD = r"""
    <LETTER|DIGIT> (?:
        <LETTER|DIGIT|EXTEND>
      | <APOSTROPHE|HYPHEN|CONNECTOR> (?=<LETTER|DIGIT>)
      | (?<=<LETTER><EXTEND>*) <MID_LETTER> (?=<LETTER>)
      | (?<=<DIGIT><EXTEND>*) <MID_DIGIT> (?=<DIGIT>)
      | (?<=<HEBREW><EXTEND>*) " (?=<HEBREW>)
    )*+
"""
_TOKEN = _compiled(
    rf"""
      (?P<word>{_WORD})
    | -+ | \.+
    | <KATAKANA> <KATAKANA|EXTEND>*
    | (?<!<LETTER|DIGIT|UNSPACED>) [\#@] <LETTER|DIGIT|UNSPACED> <LETTER|DIGIT|UNSPACED|EXTEND|CONNECTOR>*
    | <unk>
    | (?:<REGIONAL>{{2}} | (?!<SPACE>).) (?: <EXTEND> | (?<=\u200d)<PICTOGRAPH> | (?<=<LEADS>)<UNSPACED> )*
    """
)
_PATH = _compiled(r"(?P<any>(?: <LETTER|DIGIT|EXTEND> | [\-._~:/?\#@!$&'*+,;=%] | \((?&any)\) | \( )*+)")
_URL_END = _compiled(r"(?r)<LETTER|DIGIT|EXTEND>|[/=\#)]")
_HOST = _compiled(r".*\..+<LETTER>")
_MAIL = _compiled(r"(?:<LETTER|DIGIT>|[._%+\-])*+ @ <LETTER|DIGIT> (?:[.\-]?<LETTER|DIGIT>)*")


def words(line):
    line = _IDLE_JOINERS.sub("", _compiled("<INVISIBLE>").sub("", line))
    tokens = []
    at = 0
    while found := _TOKEN.search(line, at):
        at = found.end()
        if not found["word"]:
            tokens.append(found[0])
            continue
        if line.startswith("://", at) or (line.startswith("/", at) and _HOST.fullmatch(found[0])):
            at = _URL_END.search(line, at, _PATH.match(line, at).end()).end()
        elif mail := _MAIL.match(line, at):
            at = mail.end()
        tokens.append(_compiled("<HYPHEN>").sub("-", _compiled("<APOSTROPHE>").sub("'", line[found.start() : at])))
    return tokens


_EMPTY_LINE = _compiled(r"\u2029 | \n (?:(?!\n)<SPACE|INVISIBLE>)* \n")
_BLANKS = _compiled("<SPACE|INVISIBLE>*")
_END = _compiled(
    r"""
    (?P<stops><STOP|PERIOD>++)
    (?: <QUOTE|EXTEND|INVISIBLE>*+ (?=<SPACE>) (?: <SPACE|INVISIBLE>++ <CLOSING|PICTOGRAPH|EXTEND>++ (?=<SPACE>) )*
      | (?:(?!<OPENING>)<QUOTE|EXTEND|INVISIBLE>)*
    )
    """
)
_SIGNIFICANT = _compiled("<UPPER|LOWER|UNCASED|DIGIT|STOP|PERIOD|COMMA>")
_LAST_WORD = _compiled(r"(?r)(?:<LETTER|DIGIT|EXTEND>|(?<=<LETTER>)(?:\.|<APOSTROPHE>))*")


def _has(character, names):
    return bool(_compiled(f"<{names}>").match(character))


def _abbreviates(before, following):
    word = _LAST_WORD.match(before)[0]
    rest = before.removesuffix(word)
    if word and _has(following, "DIGIT") and len(word) <= sentence_breaks.LONGEST_UNLISTED_ABBREVIATION:
        return True
    if _compiled("<DIGIT>{1,2}").fullmatch(word):
        article = _LAST_WORD.match(rest[:-1])[0]
        return not rest or (_has(rest[-1], "SPACE") and article in sentence_breaks.BEFORE_ORDINALS.split())
    is_initial = _compiled("(?!I)<UPPER>").fullmatch(word.rpartition(".")[2])
    return is_initial or word in sentence_breaks.ABBREVIATIONS.split()


def _ends(paragraph, first, found):
    following = (_SIGNIFICANT.search(paragraph, found.end()) or [""])[0]
    spaced = _has(paragraph[found.end()], "SPACE")
    last = found["stops"][-1]
    if not _has(following, "UPPER|UNCASED|DIGIT"):
        return False
    if _has(last, "STOP"):
        return spaced or not last.isascii() or _has(following, "UNSPACED")
    if not spaced:
        return last == "．" and _has(following, "UNSPACED")
    return not (found["stops"] == "." and _abbreviates(paragraph[first : found.start()], following))


def sentences(text):
    """Each without the blanks around it."""
    result = []
    for paragraph in _EMPTY_LINE.split(text):
        paragraph += " "
        first = _BLANKS.match(paragraph).end()
        for found in _END.finditer(paragraph):
            if _ends(paragraph, first, found):
                result.append(paragraph[first : found.end()])
                first = _BLANKS.match(paragraph, found.end()).end()
        result.append(paragraph[first:])
    return [stripped for sentence in result if (stripped := without_end_blanks(sentence.replace("\n", " ")))]


def without_end_blanks(text):
    return text[: _compiled("(?r)<SPACE|INVISIBLE>*").match(text).start()]
