"""Times real jobs against a target in another process. `python -m benchmarks --help` lists the options."""
