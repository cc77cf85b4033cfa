"""Text in any script, for Matplotlib, whose own font lacks many."""

from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_OWN = "DejaVu Sans"


def drawable(text: str) -> tuple[str, list[str]]:
    """The text, and this computer's font families that can draw it.

    A character that no font has is spelt as its code, so that two names never become the same row of boxes.
    """
    missing = {ord(each) for each in text if each != "\n"} - _characters(font_manager.findfont(_OWN))
    families = [_OWN]
    for font in _installed() if missing else []:
        if found := missing & _characters(font.fname):
            families.append(font.name)
            if not (missing := missing - found):
                break
    return "".join(f"[U+{ord(each):04X}]" if ord(each) in missing else each for each in text), families


@cache
def _installed() -> list[font_manager.FontEntry]:
    """Upright ones, with any that came after Matplotlib made its list. Last Resort draws a box for everything."""
    listed = {font.fname for font in font_manager.fontManager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - listed):
        with suppress(OSError, RuntimeError, NotImplementedError):  # damaged, or of bitmaps
            font_manager.fontManager.addfont(path)
    upright = [font for font in font_manager.fontManager.ttflist if font.style == "normal"]
    usable = [font for font in upright if "lastresort" not in font.name.lower().replace(" ", "")]
    return sorted(usable, key=lambda font: (font.weight != 400, "Sans" not in font.name, font.name))


def _characters(path: str) -> set[int]:
    try:
        return set(FT2Font(path).get_charmap())
    except (OSError, RuntimeError):  # it has been removed since
        return set()
