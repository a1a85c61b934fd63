"""Runs the steps of jobs, under Celery or on the threads of `lightning-import`.

The database is the truth. A *call* only asks some thread to look at a job: it may be lost or arrive twice.

- `tasks` and `foreground`: those two ways in. `lifecycle`: every change of a job's state.
- `ledger`: the transactions that add, claim and finish steps; `readiness`: which may run; `disks`: where.
- `worker`: what a thread does when it is called; `starting`: if the job is queued; `setbacks`: on errors.
- `attempt`: what a running step sees; `losses`: where its conflicts and bad rows go.
- `predecessors`: the rows that other jobs have left in a table.
- `timer`: the repeated duties, which are in `recovery`, `cleanup`, `import_mode`, `locks` and `roster`.
"""
