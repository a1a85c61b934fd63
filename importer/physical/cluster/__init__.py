"""The client of PD, TiKV and TiDB's status port. `client.open_cluster` is the way in."""

import os

# Otherwise gRPC's core writes notes on each closed connection straight to the terminal.
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
