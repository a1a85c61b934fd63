import pytest

from importer.physical.prechecks.grants import lacking
from importer.target.table import TableName

ORDERS = TableName("my_shop", "Orders")


@pytest.mark.parametrize(
    ("line", "allowed"),
    [
        ("GRANT ALL PRIVILEGES ON *.* TO 'root'@'%' WITH GRANT OPTION", True),
        ("GRANT SELECT,ALTER ON `my_shop`.* TO 'u'@'%'", True),
        ("GRANT Select, Alter ON my_shop.orders TO 'u'@'%'", True),
        ("GRANT ALTER ON \"my_shop\".\"Orders\" TO 'u'@'%'", True),
        ("GRANT ALTER ON `my%`.* TO 'u'@'%'", True),
        ("GRANT ALTER ON `my\\_shop`.* TO 'u'@'%'", True),
        ("GRANT ALTER ON `my\\%`.* TO 'u'@'%'", False),
        ("GRANT ALTER ON `my_shop`.`items` TO 'u'@'%'", False),
        ("GRANT ALTER ROUTINE,SELECT ON *.* TO 'u'@'%'", False),
        ("GRANT 'importers'@'%' TO 'u'@'%'", False),
    ],
)
def test_a_grant_covers_what_it_names(line, allowed):
    assert lacking([line], ["ALTER"], [ORDERS]) == ([] if allowed else ["ALTER on my_shop.Orders"])
