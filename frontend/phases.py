"""What each phase does, in a line."""

from collections.abc import Iterable

from lightning_web.jobs.reports.timeline import PhaseSpan

EXPLANATIONS = {
    "plan": "Lists the files, sends each to a table and checks the target. Writes nothing.",
    "schema": "Creates the databases and tables that do not exist yet.",
    "prepare": "Reads the table's definition from the target and checks that it can take the import.",
    "scan": "Counts the rows and cuts the files into chunks, at true row boundaries.",
    "load": "Checks each value and, unless the job only checks, sends the rows as INSERT statements. "
    "In physical mode, takes a small table through encoding, ingest and checksum in one step.",
    "encode": "Checks each value and turns the rows into TiKV's keys and values, on the scratch disk.",
    "sort": "Orders the keys and looks for duplicates.",
    "split": "Splits the table's key range into regions and spreads them over the stores.",
    "ingest": "Writes the sorted keys to every replica. The table is unusable until it is verified.",
    "rebase": "Moves the table's next id past the greatest one imported.",
    "verify": "Compares what the target holds with what was read: by count, or in physical mode by checksum.",
    "analyze": "Gathers statistics for the query planner.",
    "finish": "Creates views and tidies up.",
}


def explain(spans: Iterable[PhaseSpan]) -> dict[str, str]:
    """The lines for the phases that occur, in their order."""
    names = {span.name for span in spans}
    return {name: line for name, line in EXPLANATIONS.items() if name in names}
