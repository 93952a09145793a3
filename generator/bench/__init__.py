"""What generated code costs: timed on AArch64, counted and modelled elsewhere, and tuned."""
