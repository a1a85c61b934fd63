"""What a precheck found, and which ones a job leaves out."""

from importer.config import Settings
from importer.errors import ImporterError, SettingsError
from importer.record import Record

SKIPPABLE = (
    *("schema", "disk-quota", "versions", "same-cluster", "privileges", "row-format", "stores", "ticdc"),
    *("log-backup", "local-space", "cluster-space", "empty-regions", "balance"),
)
# Only its name in lightning.skip-checks turns it off: many settings have check-requirements = false by habit.
UNFINISHED_ROWS = "unfinished-rows"
# Without these, physical mode would corrupt a table.
INDISPENSABLE = ("empty-tables", "keyspace", "collations", "storage-engine")


class Finding(Record):
    name: str
    passed: bool
    fatal: bool  # It failed, and the job must stop. A failure that is not fatal is a warning.
    finding: str
    remedy: str = ""


def passed(name: str, finding: str) -> Finding:
    return Finding(name=name, passed=True, fatal=False, finding=finding)


def failed(name: str, error: ImporterError, *, fatal: bool) -> Finding:
    remedy = error.fix
    if fatal and name in SKIPPABLE:
        remedy += f" To go on regardless, add {name!r} to lightning.skip-checks."
    return Finding(name=name, passed=False, fatal=fatal, finding=error.headline, remedy=remedy.strip())


def skipped_checks(settings: Settings) -> set[str]:
    for name in settings.lightning.skip_checks:
        if name not in (choices := (*SKIPPABLE, UNFINISHED_ROWS)):
            is_known = name in INDISPENSABLE
            problem = f"The check {name!r} cannot be skipped." if is_known else f"No check is named {name!r}."
            raise SettingsError(
                problem, at="lightning.skip-checks", fix=f"Choose from: {', '.join(choices)}."
            )
    return set(settings.lightning.skip_checks if settings.lightning.check_requirements else SKIPPABLE)
