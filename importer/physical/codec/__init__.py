"""Typed rows to the keys and values that TiDB would have written."""
