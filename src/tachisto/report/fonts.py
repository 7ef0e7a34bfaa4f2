"""Finds fonts for text in any script, and spells in Latin letters what no installed font has."""

import contextlib
import functools
import itertools
import unicodedata

from anyascii import anyascii
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from PIL import ImageDraw, ImageFont

USUAL = "DejaVu Sans"


@functools.cache
def _installed() -> list[str]:
    # Asked afresh, since Matplotlib's own list misses fonts that were installed after it.
    return sorted(font_manager.findSystemFonts(), key=lambda f: ("regular" not in f.lower(), f))


@functools.cache
def _characters(file: str) -> frozenset[int]:
    with contextlib.suppress(RuntimeError, OSError):
        # Apple's font of last resort has a placeholder for everything.
        if (font := FT2Font(file)).scalable and "last" not in font.family_name.lower():
            return frozenset(font.get_charmap())
    return frozenset()


@functools.cache
def font_of(character: str) -> str | None:
    """The file of a font that has it."""
    usual = str(font_manager.findfont(USUAL))
    if character.isspace() or ord(character) in _characters(usual):
        return usual
    return next((file for file in _installed() if ord(character) in _characters(file)), None)


def families_for(text: str) -> list[str]:
    """For Matplotlib, which takes each character from the first family that has it."""
    files = {font_of(character) for character in set(printable(text))} - {None, font_of("a")}
    for file in files:
        font_manager.fontManager.addfont(str(file))
    return [USUAL, *sorted(FT2Font(str(file)).family_name for file in files)]


def printable(text: str) -> str:
    return "".join(
        " " if unicodedata.category(one) in ("Cc", "Cs", "Cn") and one != "\n" else one
        for one in text
    )


def legible(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    return "".join(one if font_of(one) else anyascii(one) or "?" for one in printable(text))


def notes_on(text: str) -> list[str]:
    lacking = "".join(sorted(one for one in set(printable(text)) if not font_of(one)))
    return [
        f"No font on this machine has {lacking[:10]}, so PNG pictures spell such characters in "
        "Latin letters. Install one that does, such as Noto Sans."
    ] * bool(lacking)


@functools.cache
def _font(file: str, pixels: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, pixels)


class Line:
    """A line of text for Pillow, which draws with one font at a time."""

    def __init__(self, text: str, pixels: int) -> None:
        runs = itertools.groupby(legible(" ".join(text.split())), font_of)
        self._runs = [("".join(run), _font(str(file), pixels)) for file, run in runs]
        self.length = sum(font.getlength(run) for run, font in self._runs)

    def draw(self, pen: ImageDraw.ImageDraw, left: float, baseline: float) -> None:
        for run, font in self._runs:
            pen.text((left, baseline), run, "black", font, anchor="ls")
            left += font.getlength(run)
