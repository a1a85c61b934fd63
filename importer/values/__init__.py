"""Batches of cells to typed, checked rows. Both modes load the same values."""
