"""The thesis's face model in floating point, with its clustering and its baseline."""
