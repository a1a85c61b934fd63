from importer.target.locks import TableLocks
from importer.target.session import connect
from importer.target.table import TableName
from tests.target.helpers import confined_user, settings_for


def test_a_user_who_may_not_update_on_tidb_goes_without_a_lock(simulator):
    with confined_user(simulator, "shop") as login:
        simulator.query("REVOKE UPDATE ON shop.* FROM shop")
        with connect(settings_for(simulator, login)) as session:
            assert TableLocks(session, "a").take([TableName("shop", "orders")], "job 1", 60) == []
