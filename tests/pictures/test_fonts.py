from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from offkey.pictures.fonts import drawable


def test_each_character_gets_a_font_that_has_it():
    name = "Шкивы مضخة \N{MATHEMATICAL SCRIPT CAPITAL P} 泵 ポンプ पंप"  # the third is in a font that Matplotlib brings
    text, families = drawable(name)
    fonts = [FT2Font(font_manager.findfont(family, fallback_to_default=False)) for family in families]
    assert text.startswith(name[:12])
    assert all(any(font.get_char_index(ord(each)) for font in fonts) for each in text)


def test_a_character_that_no_font_has_is_spelt_out():
    assert drawable("pump \U000e0fff") == ("pump [U+E0FFF]", ["DejaVu Sans"])
