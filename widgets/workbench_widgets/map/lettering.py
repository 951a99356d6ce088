"""Write users' text in a figure: in fonts that have its characters, and broken only between words."""

import textwrap
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from workbench.maps.wording import width

LINE_WIDTH = 18  # characters
MISSING = "□"
ADVICE = (
    f"{MISSING} stands for characters that no installed font has. Install one, such as Noto Sans CJK, or use to_html()."
)


class Lettering:
    """The font families for one figure: matplotlib's default, and then any that its texts need."""

    def __init__(self) -> None:
        default = font_manager.findfont(font_manager.FontProperties())
        self.families = [font_manager.get_font(default).family_name]
        self.lacks_characters = False
        self._known = set(_characters_of(str(default)))

    def __call__(self, text: str) -> str:
        """Find fonts for a text, and return it with a box for each character that none has."""
        for code in set(map(ord, text.replace("\n", ""))) - self._known:
            if code not in self._known and (font := _font_with(code)):
                self.families.append(font.name)
                self._known |= _characters_of(font.fname)
        written = "".join(letter if ord(letter) in self._known or letter == "\n" else MISSING for letter in text)
        self.lacks_characters |= written != text
        return written


def wrapped(text: str) -> str:
    """Break a text into lines of about equal length."""
    lines = -(-width(text) // LINE_WIDTH)
    longest = LINE_WIDTH if lines < 2 else min(LINE_WIDTH, len(text) // lines + 4)
    return "\n".join(textwrap.wrap(text, longest, break_long_words=False, break_on_hyphens=False))


@cache
def _characters_of(file: str) -> frozenset[int]:
    return frozenset(FT2Font(file).get_charmap())


@cache
def _font_with(code: int) -> font_manager.FontEntry | None:
    """Return an upright font that has a character, by preference one without serifs."""
    for font, face in _faces():
        if face.get_char_index(code):
            return font
    return None


@cache
def _faces() -> list[tuple[font_manager.FontEntry, FT2Font]]:
    """Open one regular face of each family. "Last Resort" is left out, since it has only placeholders."""
    regular = (font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400)
    by_family = {font.name: font for font in regular if not font.name.replace(" ", "").startswith((".", "LastResort"))}
    faces = []
    for font in sorted(by_family.values(), key=lambda font: ("Sans" not in font.name, font.name)):
        with suppress(OSError, RuntimeError):
            faces.append((font, FT2Font(font.fname)))
    return faces
