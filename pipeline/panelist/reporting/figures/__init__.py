"""FigureKind results."""
