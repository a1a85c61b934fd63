"""What is told about a job: to pages (`timeline`, `throughput`, `receipts`), as `exports`, by `webhooks`."""
