"""Targets for the benchmarks that cost as little CPU as they can, since they share the importer's cores."""
