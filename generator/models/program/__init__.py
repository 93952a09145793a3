"""A graph as kernel launches over planned memory."""
