"""Reads what users bring: pictures, folders of them, and tables."""
