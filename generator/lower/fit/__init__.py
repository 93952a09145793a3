"""Fits the arithmetic to a `Target`. A canonical trace comes in, and one with the same bits goes out: in the
narrowest lanes, with bytes as words for dot products, and with all that constants decide packed ahead."""
