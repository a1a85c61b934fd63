"""Jobs, and everything that the pages, the API and the commands share. Imports point down this list.

- `services`: what people can do. Start here.
- `scheduler`: how a job's steps get run, and its changes of state.
- `reports`: what is told about a job.
- `permissions`: who may do and see what, and the audit trail.
- `models`: what is stored.
- The single modules: `errors` for refusals, `failure` for why a job failed, `documents` for settings as
  dictionaries, `encryption` for stored secrets, `wording` for numbers, `database` for migrating.

A request becomes a `services.drafts.Draft`, which `services.submissions` checks and stores as a job.
`scheduler.tasks` calls a worker to it, and `scheduler.worker` runs its steps.
"""
