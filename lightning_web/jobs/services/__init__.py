"""What people can do. The pages, the API and the commands call these and hold no rules of their own.

- Before a job: `uploads`, `drafts`, `previews`, `submissions`.
- While it runs: `steering`. Afterwards: `reviews` of conflicts and `repairs` of bad rows.
- Administration: `registry`, `accounts` and `backups`. Unattended: `schedules` and `chores`.

A refusal is an `ImporterError`, or a `ValidationError` where it belongs to one field of a form.
"""
