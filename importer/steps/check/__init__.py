"""A check: read, cast and look for duplicates, and write nothing to the target."""
