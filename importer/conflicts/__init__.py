"""The rows that do not reach the table: who loses a conflict, and the record of losers and bad rows."""
