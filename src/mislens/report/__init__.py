"""One self-contained HTML page for an annotated call set."""
