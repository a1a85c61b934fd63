"""Steps and results that a release has stored must still parse. A change that fails here needs a migration.

At a release, `python -m tests.stored.test_released_formats` records the fields as they are.
"""

import inspect
import json
from pathlib import Path

import pytest

from importer.steps.catalog import import_steps
from importer.steps.step import STEP_KINDS

FOLDER = Path(__file__).parent


def stored_fields():
    """For each step, result and record within them: its fields, and whether each is required."""
    import_steps()
    steps = [
        kind
        for kind in STEP_KINDS.values()
        if kind.__module__.startswith("importer.") and not inspect.isabstract(kind)
    ]
    schemas = {}
    for model in {*steps, *(step.result_type for step in steps)}:
        schema = model.model_json_schema()
        schemas |= {model.__name__: schema, **schema.get("$defs", {})}
    return {
        name: {field: field in schema.get("required", ()) for field in schema["properties"]}
        for name, schema in sorted(schemas.items())
        if "properties" in schema
    }


@pytest.mark.parametrize("release", sorted(FOLDER.glob("*.json")), ids=lambda path: path.stem)
def test_no_stored_field_is_gone_and_none_is_newly_required(release):
    now = stored_fields()
    for name, then in json.loads(release.read_text()).items():
        assert then.keys() <= now[name].keys(), name
        assert {field for field, required in now[name].items() if required} <= then.keys(), name


if __name__ == "__main__":
    from importlib.metadata import version

    lines = (f"{json.dumps(name)}: {json.dumps(fields)}" for name, fields in stored_fields().items())
    (FOLDER / f"{version('lightning-web')}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
