"""Physical mode: encode -> sort -> split, scatter -> ingest -> rebase ids -> verify -> analyze."""
