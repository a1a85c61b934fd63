"""Small tables and tiny files, which share steps and sessions, and the precheck of their first rows."""

import gzip

import pytest

from importer.config import build_settings
from importer.errors import BadValueError, SourceError
from importer.target.pool import borrow, close_idle_sessions
from importer.target.session import SqlError
from tests.imports.support import document_for, write_files


def test_tiny_files_that_share_a_scan_keep_their_rows_and_their_order(bench):
    files = [gzip.compress(b"n\n%d\n" % number) for number in range(70)]
    bench.load("(id INT PRIMARY KEY AUTO_INCREMENT, n INT)", *files, suffix="csv.gz")
    assert bench.rows() == [(number + 1, number) for number in range(70)]


@pytest.mark.parametrize(("data", "error"), [("n\nten\n", BadValueError), ("n,m\n1,2\n", SourceError)])
def test_first_rows_that_do_not_fit_stop_the_job_before_its_table_is_created(bench, data, error):
    with pytest.raises(error, match=r"t\.000\.csv"):
        bench.load("(n INT)", data)
    assert not bench.server.query(f"SHOW DATABASES LIKE '{bench.database}'")


def test_first_rows_are_read_in_the_character_set_that_their_table_will_inherit(bench):
    database = f"CREATE DATABASE {bench.database} CHARACTER SET binary"
    write_files(bench.folder, {f"{bench.database}-schema-create.sql": database})
    bench.load("(n INT, v VARCHAR(4))", b"n,v\n1,\xff\n")
    assert bench.rows("HEX(v)") == [("FF",)]


def test_a_session_is_lent_again_only_if_it_is_sound(sql_target, tmp_path):
    settings = build_settings(document_for(sql_target, tmp_path, "logical"))

    def use(sql="DO 0", job_key="ours"):
        with borrow(settings, job_key, None) as session:
            [(number,)] = session.query("SELECT CONNECTION_ID()")
            session.execute(sql)
        return number

    close_idle_sessions()
    in_transaction = use("BEGIN")
    assert (idle := use()) != in_transaction
    assert use(job_key="theirs") != idle
    with pytest.raises(SqlError):
        use("NONSENSE")
    assert use() != idle
    close_idle_sessions()
