"""Bytes of a source file to batches of cells."""
