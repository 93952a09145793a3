"""A kernel or a model comes in, and one self-contained HTML page about it goes out."""
