from importer.target.contents import server_id
from importer.target.session import connect
from importer.target.table import TableName
from tests.target.helpers import settings_for


def test_a_tables_id_is_found_in_any_case_where_the_catalog_heeds_case(simulator):
    simulator.query("CREATE DATABASE shop; CREATE TABLE shop.orders (n INT)")
    simulator.rewrite = lambda sql: sql.replace("TABLE_NAME = ", "TABLE_NAME = BINARY ")
    with connect(settings_for(simulator)) as session:
        ids = [server_id(session, TableName("shop", name)) for name in ("orders", "Orders", "absent")]
    assert ids[0] == ids[1] != ids[2] == 0
