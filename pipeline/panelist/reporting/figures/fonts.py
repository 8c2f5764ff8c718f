"""DejaVu Sans cut down to the usual letters, for PDF files.

A PDF embeds the glyphs that it uses. To pick them from all 6,000 takes longer than the drawing.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools import subset
from matplotlib import font_manager

WHOLE = "DejaVu Sans"
_TRIMMED = "Panelist PDF"
_LETTERS = {*map(chr, range(32, 127)), *"\n×±²·°–—−‘’“”…≤≥αβεηχθλρφωΔ●†"}


def font_for(svg: str) -> str:
    """The font for the PDF of the figure with this SVG. Both have the same glyphs and kerning."""
    is_plain = set(svg) <= _LETTERS and "italic" not in svg and "oblique" not in svg
    # A notebook can outlast its temporary files.
    return _TRIMMED if is_plain and all(path.exists() for path in _trimmed()[1]) else WHOLE


@cache
def _trimmed() -> tuple[TemporaryDirectory[str], list[Path]]:
    """The regular and the bold face, in a folder that lasts as long as the process."""
    folder, paths = TemporaryDirectory(prefix="panelist-", ignore_cleanup_errors=True), []
    for weight in ("normal", "bold"):
        options = subset.Options(glyph_names=True, notdef_outline=True, hinting=False)
        # The old table of kerning has the same pairs as GPOS, and is far quicker to cut again.
        options.set(legacy_kern=True, layout_features=["liga"], layout_scripts=["latn"])
        options.drop_tables += ["FFTM", "MATH", "GPOS", "GDEF"]
        whole = font_manager.findfont(font_manager.FontProperties(family=WHOLE, weight=weight))
        paths.append(path := Path(folder.name, f"{weight}.ttf"))
        with subset.load_font(whole, options) as font:
            subsetter = subset.Subsetter(options)
            subsetter.populate(unicodes=map(ord, _LETTERS))
            subsetter.subset(font)
            font.save(path)
        entry = font_manager.ttfFontProperty(font_manager.get_font(whole))
        font_manager.fontManager.ttflist.append(replace(entry, fname=str(path), name=_TRIMMED))
    return folder, paths
