"""A job as a list of steps, each a function of its inputs. Start with `step`, the contract.

The way of a job, in order:
    job          plan, create the schema, finish; `plan/` takes the inventory and runs the prechecks
    prepare      choose a table's mode and lay out its steps; `small_table` runs them as one
    scan         cut its files into chunks
    typed_rows   a chunk as checked values, which are the same in every mode
    modes        the parting: `logical/` to INSERTs, `physical/` to TiKV, `check/` to nowhere
    closing      account for every row, and analyze

Beside that way:
    conflicts/   settle duplicate keys beforehand, and record the rows left out
    duplicates   explain a duplicate key that stops the job
    merging      merge sorted runs in rounds, where there are too many
    table_work   what a step works with
    surveys      find the greatest id that a table's files supply; `next_id`: the one that a receipt shows
    unfinished   refuse to load again the rows that another job has left
    results      what steps hand to one another

For whoever runs the steps:
    catalog      a step's class by its stored name
    sequence     run steps one after another; `events` lets a process listen
    processes    run heavy steps in other processes, each of which is a `relayed`
    duties       locks, import mode and scratch, which lie outside any step
    resume       what becomes of each table when a job goes on; then `replan` or `emptying`
"""
