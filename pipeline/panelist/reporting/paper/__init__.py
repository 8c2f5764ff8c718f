"""What goes from a report into a paper: tables in APA style, and references."""
