"""INSERT statements to batches of cells, and whole dumps to tables. Nothing in a file is ever run here."""
