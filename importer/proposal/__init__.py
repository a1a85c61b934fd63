"""A CREATE TABLE for data that has none. `table.propose_table` is the way in."""
