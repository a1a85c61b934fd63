"""Sorted runs of pairs in scratch files, and their merging."""
