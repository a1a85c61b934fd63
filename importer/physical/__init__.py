"""Typed rows to TiDB's key-value pairs, sorted and written straight into TiKV."""
