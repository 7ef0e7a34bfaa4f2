"""Splits captions into words."""

import re

import regex

# Plain words and a last full stop, without the few words that NLTK splits, such as "cannot".
_PLAIN = re.compile(r"([a-z ]*[a-z])( ?\.)?")
_SPLIT_WORDS = frozenset(["cannot", "gimme", "gonna", "gotta", "lemme", "wanna"])
# A character of a script that puts no spaces between its words, such as Chinese or Thai, with its
# marks; or the punctuation of one. Unicode's rules for breaking lines say which those are.
_UNSPACED = regex.compile(
    r"(?=\p{L})[\p{lb=ID}\p{lb=CJ}\p{lb=SA}\p{Tibetan}]\p{M}*|(?=\p{P})[\p{ea=W}\p{ea=F}]"
)


def is_unspaced(caption: str) -> bool:
    return not caption.isascii() and _UNSPACED.search(caption) is not None


def tokens(caption: str) -> list[str]:
    """NLTK's tokens of the lower-cased caption, punctuation included.

    In a script without spaces each character is a token, as in sacreBLEU's scoring of Chinese.
    """
    lowered = (
        _UNSPACED.sub(r" \g<0> ", caption.lower()) if is_unspaced(caption) else caption.lower()
    )
    # Nine captions in ten are plain, and NLTK's thirty expressions would take longer than search.
    if (plain := _PLAIN.fullmatch(lowered)) and _SPLIT_WORDS.isdisjoint(own := plain[1].split()):
        return own + ["."] * bool(plain[2])
    from nltk.tokenize import word_tokenize

    # Splitting into sentences first would need a download.
    return word_tokenize(lowered, preserve_line=True)


def words(caption: str) -> list[str]:
    """The tokens without punctuation, as COCO's caption evaluation takes them."""
    # NLTK leaves a full stop on its word, unless it is the caption's last.
    return [t.rstrip(".") for t in tokens(caption) if t.isalnum() or any(map(str.isalnum, t))]
