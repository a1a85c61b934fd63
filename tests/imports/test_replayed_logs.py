import pytest

from importer.errors import UnsupportedError


@pytest.mark.parametrize("setting", ["INSERT_ID", "TIMESTAMP"])
def test_rows_that_depend_on_a_session_value_are_refused(bench, setting):
    with pytest.raises(UnsupportedError, match=f"line 2: These rows follow SET {setting}"):
        bench.load(
            "(id INT PRIMARY KEY AUTO_INCREMENT)",
            f"SET {setting}=7;\nINSERT INTO t VALUES (NULL);",
            suffix="sql",
        )
