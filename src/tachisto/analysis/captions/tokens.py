"""Splits captions into words."""

import re

# Plain words and a last full stop, without the few words that NLTK splits, such as "cannot".
_PLAIN = re.compile(r"(?!.*(?:cannot|gimme|gonna|gotta|lemme|wanna))([a-z ]*[a-z])( ?\.)?")


def tokens(caption: str) -> list[str]:
    """NLTK's tokens of the lower-cased caption, punctuation included."""
    lowered = caption.lower()
    # Nine captions in ten are plain, and NLTK's thirty expressions would take longer than search.
    if plain := _PLAIN.fullmatch(lowered):
        return plain[1].split() + ["."] * bool(plain[2])
    from nltk.tokenize import word_tokenize

    # Splitting into sentences first would need a download.
    return word_tokenize(lowered, preserve_line=True)


def words(caption: str) -> list[str]:
    """The tokens without punctuation, as COCO's caption evaluation takes them."""
    return [token for token in tokens(caption) if token.isalnum() or re.search(r"[^\W_]", token)]
