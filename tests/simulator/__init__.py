"""A stand-in for a TiDB cluster, over real sockets. docs/testing.md says what it does and does not prove."""
