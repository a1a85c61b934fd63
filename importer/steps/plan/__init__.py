"""What the plan step works out before anything is written: the tables, and whether they can load."""
