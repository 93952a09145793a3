"""One self-contained HTML page about a kernel or a model."""
