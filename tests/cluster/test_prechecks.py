import uuid
from pathlib import Path

import pytest

from importer.errors import SettingsError, UnsupportedError
from importer.physical.cluster import health
from importer.physical.cluster.client import open_cluster
from importer.physical.prechecks import capacity
from importer.physical.prechecks.checklist import CHECKS, run_prechecks
from importer.physical.prechecks.compatibility import require_tidb
from importer.target.session import connect
from importer.target.table import TableName
from tests.cluster.support import physical_settings


def findings(simulator, tidb=(), pair_bytes=1, scratch_bytes=1, **sections):
    settings = physical_settings(simulator.settings() | dict(tidb), **sections)
    with connect(settings) as session:
        tables, scratch = {TableName("shop", "t"): ""}, Path(__file__).parent / "not" / "yet"
        found = run_prechecks(
            settings, session, open_cluster(settings), tables, pair_bytes, scratch_bytes, scratch
        )
    return {finding.name: finding for finding in found}


def failures(simulator, **options):
    """Whether each check that failed is fatal."""
    return {name: found.fatal for name, found in findings(simulator, **options).items() if not found.passed}


def test_a_fit_cluster_passes_every_check_and_is_not_changed(simulator):
    found = findings(simulator)
    assert {name: finding.passed for name, finding in found.items()} == dict.fromkeys(CHECKS, True)
    assert not simulator.calls
    assert not simulator.leftovers()


def test_mariadb_is_refused_as_what_it_is(mariadb):
    with (
        connect(physical_settings(mariadb.settings())) as session,
        pytest.raises(UnsupportedError) as refusal,
    ):
        require_tidb(session)
    assert "needs TiDB, but the target is MariaDB" in str(refusal.value)


def test_an_old_store_or_pd_is_fatal(simulator):
    simulator.pd.version = "7.1.6"
    assert failures(simulator) == {"versions": True}
    simulator.stores[2].version = "6.5.0"
    assert "TiKV store 2 is 6.5.0" in findings(simulator)["versions"].finding


@pytest.mark.parametrize(
    ("option", "name"), [({"keyspace": "blue"}, "keyspace"), ({"engine": "raft-kv2"}, "storage-engine")]
)
def test_what_is_unsupported_cannot_be_skipped(make_simulator, option, name):
    assert failures(make_simulator(**option), lightning={"check-requirements": False}) == {name: True}


@pytest.mark.parametrize("setting", ["pd-addr", "status-port"])
def test_an_address_in_another_cluster_is_fatal(make_simulator, setting):
    ours, other = make_simulator(1), make_simulator(2)
    assert failures(ours, tidb={setting: other.settings()[setting]}) == {"same-cluster": True}


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        (b"/tidb/cdc/default/default/changefeed/info/feed", b'{"state": "stopped"}', {"ticdc": True}),
        (b"/tidb/cdc/changefeed/info/feed", b'{"state": "normal"}', {"ticdc": True}),
        (b"/tidb/cdc/default/default/changefeed/info/feed", b'{"state": "finished"}', {}),
        (b"/tidb/cdc/__backup__/default/changefeed/info/feed", b'{"state": "normal"}', {}),
        (b"/tidb/cdc/default/__cdc_meta__/capture/one", b"{}", {}),
        (b"/tidb/br-stream/info/nightly", b"\xff", {"log-backup": True}),
    ],
)
def test_replication_and_backup_that_would_miss_rows_are_fatal(simulator, key, value, expected):
    simulator.pd.etcd.put(key, value)
    assert failures(simulator) == expected


def test_one_check_is_skipped_without_the_others(simulator):
    simulator.pd.etcd.put(b"/tidb/br-stream/info/nightly", b"")
    assert "add 'log-backup' to lightning.skip-checks" in findings(simulator)["log-backup"].remedy
    assert set(findings(simulator, lightning={"skip-checks": ["log-backup"]})) == set(CHECKS) - {"log-backup"}


@pytest.mark.parametrize(
    ("name", "words"), [("ticd", "No check is named"), ("keyspace", "cannot be skipped")]
)
def test_a_wrong_name_to_skip_is_refused(simulator, name, words):
    with pytest.raises(SettingsError, match=words):
        findings(simulator, lightning={"skip-checks": [name]})


def test_missing_privileges_are_named(simulator):
    login = {"user": f"u{uuid.uuid4().hex[:8]}", "password": "secret"}
    account = f"'{login['user']}'@'127.0.0.1'"
    simulator.query(f"CREATE USER {account} IDENTIFIED BY 'secret'")
    simulator.query(f"GRANT SELECT ON shop.* TO {account}")
    found = findings(simulator, tidb=login)
    assert "SUPER" in found["privileges"].finding
    assert "PROCESS" in found["same-cluster"].remedy
    assert found["collations"].passed
    simulator.query(f"GRANT SUPER, PROCESS ON *.* TO {account}")
    assert findings(simulator, tidb=login)["privileges"].finding == "The user lacks ALTER on shop.t."
    simulator.query(f"GRANT ALTER ON shop.* TO {account}")
    assert failures(simulator, tidb=login) == {}


def test_old_collations_are_fatal_and_the_old_row_format_warns(simulator):
    simulator.query(
        "UPDATE mysql.tidb SET variable_value = 'False' WHERE variable_name = 'new_collation_enabled'"
    )
    simulator.query("SET GLOBAL tidb_row_format_version = 1")
    assert failures(simulator) == {"collations": True, "row-format": False}


def test_a_store_that_is_down_is_fatal(simulator, impatient):
    simulator.stores[3].down = True
    assert failures(simulator) == {"stores": True}


def test_a_small_scratch_disk_is_fatal_and_a_small_cluster_warns(simulator):
    assert failures(simulator, pair_bytes=1100 * 2**30) == {}  # Three replicas, on four stores of 900 GiB.
    assert failures(simulator, pair_bytes=1300 * 2**30, scratch_bytes=2**62) == {
        "local-space": True,
        "cluster-space": False,
    }


def test_empty_regions_and_imbalance_warn(simulator, monkeypatch):
    simulator.pd.empty_regions += [{"peers": [{"store_id": 1}]}] * 501
    monkeypatch.setattr(capacity, "BALANCE_FROM_REGIONS", 0)
    simulator.cluster.split_at(b"t")  # The fourth store has neither region.
    assert failures(simulator) == {"empty-regions": False, "balance": False}


def test_advisory_probes_that_fail_only_warn(simulator, monkeypatch):
    monkeypatch.setattr(health, "ADVISORY_PATIENCE_S", 0)
    monkeypatch.setattr("tests.simulator.pd_http.API", "/elsewhere")
    simulator.store_config = "no JSON object"
    advisory = ["versions", "storage-engine", "cluster-space", "empty-regions", "balance"]
    assert failures(simulator) == dict.fromkeys(advisory, False)
