"""Typed rows to INSERT statements, sent in transactions that carry their own progress marker."""
