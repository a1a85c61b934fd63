import pytest

from importer.errors import VerificationError
from importer.physical.allocators import GreatestIds, IdKinds, rebase_ids
from importer.target.session import connect
from importer.target.table import TableName
from tests.cluster.support import create_table, physical_settings

NAME = TableName("shop", "t")
COLUMN = "(id BIGINT PRIMARY KEY AUTO_INCREMENT)"
BOTH = "(id BIGINT PRIMARY KEY NONCLUSTERED AUTO_INCREMENT, v INT NOT NULL)"
RANDOM = "(id BIGINT PRIMARY KEY AUTO_RANDOM(5))"


@pytest.fixture
def session(simulator):
    with connect(physical_settings(simulator.settings())) as session:
        yield session


def alters(simulator):
    return [sql for sql in simulator.statements if sql.startswith("ALTER")]


@pytest.mark.parametrize(
    ("definition", "kinds", "greatest", "next_id"),
    [
        (COLUMN, IdKinds(auto_increment=True), {"auto_increment": 70}, 71),
        ("(v INT)", IdKinds(hidden_row_id=True), {"row_id": 5}, 6),
        (BOTH, IdKinds(True, True), {"auto_increment": 3, "row_id": 9}, 10),
        (BOTH, IdKinds(True, True), {"auto_increment": 30, "row_id": 9}, 31),
        (f"{COLUMN} AUTO_ID_CACHE=1", IdKinds(True, False, True), {"auto_increment": 70}, 71),
        (f"{COLUMN} AUTO_INCREMENT=500", IdKinds(auto_increment=True), {"auto_increment": 70}, 500),
        (
            COLUMN.replace("BIGINT", "BIGINT UNSIGNED"),
            IdKinds(True),
            {"auto_increment": 2**63 + 5},
            2**63 + 6,
        ),
        (RANDOM, IdKinds(auto_random_counter_bits=58), {"auto_random": 8}, 9),
        (RANDOM, IdKinds(auto_random_counter_bits=58), {"auto_random": 2**58 - 1}, 2**58 - 1),
    ],
)
def test_the_next_id_is_just_above_the_greatest(simulator, session, definition, kinds, greatest, next_id):
    create_table(simulator, definition)
    for _ in range(2):
        assert rebase_ids(session, NAME, kinds, GreatestIds(**greatest)) == next_id


@pytest.mark.parametrize(("definition", "has_column"), [(BOTH, True), ("(v INT NOT NULL)", False)])
def test_row_ids_that_no_ddl_reaches_are_raised_too(simulator, session, definition, has_column):
    create_table(simulator, f"{definition} AUTO_ID_CACHE=1")
    rebase_ids(session, NAME, IdKinds(has_column, True, True), GreatestIds(auto_increment=40, row_id=90_000))
    found = {row[-1]: int(row[-2]) for row in session.query("SHOW TABLE shop.t NEXT_ROW_ID")}
    assert found["_TIDB_ROWID"] > 90_000
    assert found.get("AUTO_INCREMENT") == (41 if has_column else None)
    assert session.query("SELECT COUNT(*) FROM shop.t") == [(0,)]


def test_no_rebase_is_sent_that_is_not_needed(simulator, session):
    create_table(simulator, f"{COLUMN} AUTO_INCREMENT=71")
    kinds = IdKinds(auto_increment=True)
    assert rebase_ids(session, NAME, IdKinds(), GreatestIds()) is None
    assert rebase_ids(session, NAME, kinds, GreatestIds()) == 71
    assert rebase_ids(session, NAME, kinds, GreatestIds(auto_increment=70), is_new_table=True) == 71
    assert not alters(simulator)
    assert rebase_ids(session, NAME, kinds, GreatestIds(auto_increment=71), is_new_table=True) == 72


def test_an_old_table_is_rebased_to_drop_cached_ids(simulator, session):
    create_table(simulator, f"{COLUMN} AUTO_INCREMENT=30001")
    assert rebase_ids(session, NAME, IdKinds(auto_increment=True), GreatestIds(auto_increment=70)) == 30001
    assert len(alters(simulator)) == 1


def test_an_allocator_that_did_not_move_is_an_error(simulator, session):
    create_table(simulator, "(v INT) AUTO_ID_CACHE=1")
    with pytest.raises(VerificationError, match=r"shop\.t: .*ids up to 5"):
        rebase_ids(session, NAME, IdKinds(hidden_row_id=True), GreatestIds(row_id=5))
