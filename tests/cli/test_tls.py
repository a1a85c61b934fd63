"""Whole imports by the command, over TLS with certificates on both sides."""

import pytest

from dev.mariadb import throwaway_mariadb
from importer.config import dump_toml
from tests.cli.conftest import IMPORT
from tests.imports.support import document_for, write_files
from tests.simulator.certificates import make_certificates

FILES = {"d.t-schema.sql": "CREATE TABLE t (a INT PRIMARY KEY);", "d.t.csv": "a\n1\n2\n"}


@pytest.fixture
def strangers(tmp_path):
    (tmp_path / "strangers").mkdir()
    return make_certificates(tmp_path / "strangers")


def tls_flags(files):
    return ["-ca", files.ca, "-cert", files.cert, "-key", files.key]


def test_a_logical_import_shows_its_certificate_and_checks_the_servers(commands, strangers, tmp_path):
    files = make_certificates(tmp_path)
    with throwaway_mariadb(*(f"--ssl-{name}={path}" for name, path in files._asdict().items())) as server:
        server.query("CREATE USER loader@'127.0.0.1' REQUIRE X509; GRANT ALL ON *.* TO loader@'127.0.0.1'")
        command = [*IMPORT, "-d", write_files(tmp_path / "source", FILES), "-tidb-user", "loader"]
        command += ["-tidb-host", server.host, "-tidb-port", server.port]
        assert "Access denied" in commands.run(*command, "-ca", files.ca).stderr
        assert "certificate" in commands.run(*command, *tls_flags(files._replace(ca=strangers.ca))).stderr
        done = commands.run(*command, *tls_flags(files))
        assert done.returncode == 0, done.stderr
        assert server.query("SELECT COUNT(*) FROM d.t")[0][0] == 2


def test_a_physical_import_reaches_the_status_port_pd_and_the_stores(commands, make_simulator, tmp_path):
    simulator = make_simulator(tls=True)
    extra = {"tidb": {"tls": "false"}}  # The simulator's SQL port has no TLS.
    document = document_for(simulator, write_files(tmp_path / "source", FILES), "physical", extra)
    (tmp_path / "job.toml").write_text(dump_toml(document))
    done = commands.run(*IMPORT, "-config", tmp_path / "job.toml", *tls_flags(simulator.certificates))
    assert done.returncode == 0, done.stderr
    assert len(simulator.pairs("d", "t")) == 2
