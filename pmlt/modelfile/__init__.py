"""Writes and reads the sections of a model file (docs/model-format.md)."""
