"""`importer` as a library."""

import re
import subprocess
import sys
from pathlib import Path

from tests.imports.support import write_files

MANUAL = Path(__file__).parents[2] / "docs" / "library.md"


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_the_manuals_example_imports_a_folder_without_django(sql_target, database, tmp_path):
    write_files(
        tmp_path, {f"{database}.t-schema.sql": "CREATE TABLE t (a INT);", f"{database}.t.csv": "a\n1\n2\n"}
    )
    [example] = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    example = re.sub(r"(?m)^target = .*", lambda _: f"target = {sql_target.settings()}", example)
    example = example.replace("/data/dump", str(tmp_path))
    assert run_python(example + "import sys; print('django' in sys.modules)") == f"{database}.t 2\nFalse\n"
    assert sql_target.query(f"SELECT COUNT(*) FROM {database}.t")[0][0] == 2


def test_importing_the_package_loads_nothing_heavy():
    assert run_python("import importer, sys; print({'numba', 'pydantic'} & set(sys.modules))") == "set()\n"
