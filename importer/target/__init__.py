"""The SQL side of the target: connections, table descriptions and DDL."""
