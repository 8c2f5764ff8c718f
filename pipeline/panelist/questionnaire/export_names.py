"""How a survey tool's export differs from an item's own id, codes and labels."""

from panelist.files.spec import Spec, Text


class ExportNames(Spec):
    import_id: Text | None = None
    """The ImportId in a Qualtrics export's third header row, such as QID4_2."""
    column: Text | None = None
    """The column's header, where it is not the item's id."""
    codes: dict[int, int] | None = None
    """Each option's code, and the number that an export of codes has for it."""
    labels: dict[int, Text] | None = None
    """An option's code, and the text that an export of labels has for it."""
    by_label: bool | None = None
    """Whether the export's numbers for the options are unknown, so that only labels import."""
