"""Tools for the demo, the tests and the benchmarks. They are not part of the wheel."""
