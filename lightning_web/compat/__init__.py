"""What TiDB Lightning shows to scripts and monitors, derived from our jobs: log, HTTP API and metrics."""
