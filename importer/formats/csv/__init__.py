"""CSV and its relatives: any separator, quote and terminator, with or without MySQL's escapes."""
