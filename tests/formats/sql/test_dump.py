import gzip
from pathlib import Path

import pytest

from importer.errors import SourceError, UnsupportedError
from importer.formats.sql.dump import BinlogPosition, DumpContents
from importer.target.table import TableName
from tests.formats.sql.helpers import Source, make_table

CASES = Path(__file__).parents[2] / "cases"
PLAIN = CASES / "mariadb-dump-plain/source/mariadb_dump_plain.sql"
GZIPPED = CASES / "mariadb-dump-gzip/source/backup.sql.gz"

MYSQL_DUMP = b"""-- MySQL dump 10.13  Distrib 5.7.44, for Linux (x86_64)
-- Host: localhost    Database: one
SET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ 'aaaa:1-5,
bbbb:1-9';
-- CHANGE MASTER TO MASTER_LOG_FILE='binlog.000007', MASTER_LOG_POS=154;
/*!40101 SET NAMES latin1 */;
/*!50001 CREATE TABLE `v` (`a` tinyint NOT NULL) ENGINE=MyISAM */;
/*!40101 SET @saved_cs_client = @@character_set_client */;
/*!40101 SET character_set_client = utf8 */;
CREATE TABLE `caf\xc3\xa9` (a INT COMMENT ';\xc3\xa9', b TEXT) /*T![auto_id_cache] AUTO_ID_CACHE=1 */;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `caf\xe9` VALUES (1,'\xe9');
DELIMITER ;;
/*!50003 CREATE*/ /*!50017 DEFINER=`root`@`%`*/ /*!50003 TRIGGER `audit` AFTER INSERT ON `t` FOR EACH ROW
BEGIN INSERT INTO log VALUES (1); CREATE TABLE never (a INT); END */;;
CREATE DEFINER=user@host PROCEDURE `tidy`() BEGIN DELETE FROM t; END ;;
DELIMITER ;
CREATE SEQUENCE `s` start with 1;
DO SETVAL(`s`, 1001, 0);
CREATE DATABASE /*!32312 IF NOT EXISTS*/ `two` /*!40100 DEFAULT CHARACTER SET latin1 */;
USE `two`;
INSERT INTO t VALUES (2,'b'),
(3,'c');
INSERT INTO one.`caf\xe9` VALUES (4,'d');
USE `one`;
/*!50001 DROP TABLE IF EXISTS `v`*/;
/*!50001 CREATE ALGORITHM=UNDEFINED */
/*!50001 VIEW `v` AS select 1 AS `a` */;
GRANT INSERT ON *.* TO someone;
-- Dump completed on 2024-01-01
"""

PHPMYADMIN = b"""SET SQL_MODE = "NO_AUTO_VALUE_ON_ZERO";
START TRANSACTION;
SET time_zone = "+00:00";
CREATE TABLE `parent` (`id` int(11) NOT NULL);
CREATE TABLE `child` (
  `id` int(11) NOT NULL,
  `price` decimal(8,2) DEFAULT NULL COMMENT 'a, b)', -- net
  `parent` int(11) DEFAULT NULL -- last
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
ALTER TABLE `parent` ADD PRIMARY KEY (`id`);
ALTER TABLE `child`
  ADD PRIMARY KEY (`id`),
  ADD UNIQUE KEY `both` (`price`,`parent`) USING BTREE;
ALTER TABLE `child`
  MODIFY `id` int(11) NOT NULL AUTO_INCREMENT, AUTO_INCREMENT=17;
CREATE UNIQUE INDEX by_price ON child (price, id);
ALTER TABLE `child`
  ADD CONSTRAINT `fk` FOREIGN KEY (`parent`) REFERENCES `parent` (`id`) ON DELETE CASCADE;
COMMIT;
"""


@pytest.mark.parametrize("compressed", [False, True])
def test_a_real_dump_gives_its_tables_views_and_rows(compressed, tmp_path):
    data = gzip.decompress(GZIPPED.read_bytes()) if compressed else PLAIN.read_bytes()
    source = Source(tmp_path, data, compressed=compressed, chunk_bytes=500)
    contents = DumpContents.model_validate_json(source.split().model_dump_json())
    database = "mariadb_dump_gzip" if compressed else "mariadb_dump_plain"
    assert [each.name for each in contents.databases] == [database] * compressed
    assert {table.name.database for table in contents.tables} == {database}
    assert len(contents.tables) == data.count(b"\nCREATE TABLE")
    assert all(b"where" in view.text.encode() for view in contents.views)
    assert len(contents.views) == data.count(b"Final view structure")

    chunks = next(table.chunks for table in contents.rows if table.name.table == "loan")
    rows = source.rows(make_table("a b c d e f g"), chunks)
    lines = data.split(b"\n")
    assert [lines[row.line - 1][:3] for row in rows] == [b"(1,", b"(2,", b"(3,", b"(4,"]
    assert {row.time_zone for row in rows} == {"+00:00"}
    assert all(bool(chunk.piece) == compressed for chunk in chunks)


def test_a_dump_of_many_databases_is_taken_apart(tmp_path):
    source = Source(tmp_path, MYSQL_DUMP)
    contents = source.split()
    assert [(each.name, each.line) for each in contents.databases] == [("two", 20)]
    assert [(each.name, each.line, each.text) for each in contents.tables + contents.views] == [
        (
            ("one", "café"),
            10,
            "CREATE TABLE `café` (a INT COMMENT ';é', b TEXT) /*T![auto_id_cache] AUTO_ID_CACHE=1 */",
        ),
        (("one", "v"), 27, "/*!50001 CREATE ALGORITHM=UNDEFINED */\n/*!50001 VIEW `v` AS select 1 AS `a` */"),
    ]
    rows = {str(each.name): list(map(str, source.rows(make_table(), each.chunks))) for each in contents.rows}
    assert rows == {"one.café": ["12: 1 | 'é'", "24: 4 | 'd'"], "two.t": ["22: 2 | 'b'", "23: 3 | 'c'"]}
    assert list(map(str, contents.not_run)) == [
        "CREATE TRIGGER (line 14: audit)",
        "CREATE PROCEDURE (line 16: tidy)",
        "CREATE SEQUENCE (line 18: s)",
        "DO (line 19)",
        "DROP TABLE (line 26)",
        "GRANT (line 29)",
    ]
    assert contents.binlog == BinlogPosition(file="binlog.000007", position=154, gtid="aaaa:1-5,bbbb:1-9")


def test_unwanted_tables_are_named_and_cost_no_scratch(tmp_path):
    big = b"INSERT INTO big VALUES " + b",".join([b"(1,'xxxxxxxx')"] * 5000) + b";"
    source = Source(tmp_path, b"USE d;" + big + b"INSERT INTO t VALUES (1,2);" + big, {}, True, 1000)
    contents = source.split(lambda name: name.table == "t")
    assert contents.excluded == (TableName("d", "big"),)
    assert sum(piece.stat().st_size for piece in source.pieces.iterdir()) < 3000


@pytest.mark.parametrize("comments", [True, False])
def test_a_real_dump_cut_at_any_line_is_an_error(comments, tmp_path):
    lines = [line for line in PLAIN.read_bytes().split(b"\n") if comments or not line.startswith(b"--")]
    first = next(at for at, line in enumerate(lines) if line.startswith(b"CREATE TABLE"))
    last = max(at for at, line in enumerate(lines) if b"Dump completed" in line or b"=@OLD_UNIQUE" in line)
    settings = {"mydumper": {"target-table": "d.t"}}
    assert Source(tmp_path, b"\n".join(lines), settings).split().rows
    for count in range(first, last + 1, 3):
        with pytest.raises(SourceError, match="cut short"):
            Source(tmp_path, b"\n".join(lines[:count]), settings).split()


def test_a_definition_needs_none_of_the_dumps_sql_mode_and_carries_its_zone(tmp_path):
    data = rb"""USE d; SET sql_mode='ANSI_QUOTES,NO_BACKSLASH_ESCAPES', time_zone='+02:00';
    CREATE TABLE "t" ("a""`" TEXT DEFAULT 'C:\');"""
    [table] = Source(tmp_path, data).split().tables
    assert (table.text, table.time_zone) == (r"""CREATE TABLE `t` (`a"``` TEXT DEFAULT 'C:\\')""", "+02:00")


def test_a_dump_must_name_its_database(tmp_path):
    with pytest.raises(SourceError, match=r"line 4: .* 'parent' .*USE name;"):
        Source(tmp_path, PHPMYADMIN).split()


def test_keys_added_afterwards_give_the_table_that_the_server_makes(mariadb, database, tmp_path):
    prepare = f"DROP DATABASE IF EXISTS {database}; CREATE DATABASE {database}; USE {database};"
    mariadb.query(prepare + PHPMYADMIN.decode())
    expected = mariadb.query(f"SHOW CREATE TABLE {database}.child")
    contents = Source(tmp_path, b"USE d;" + PHPMYADMIN).split()
    mariadb.query(prepare + ";".join(table.text for table in contents.tables))
    assert mariadb.query(f"SHOW CREATE TABLE {database}.child") == expected


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("ALTER TABLE t ADD COLUMN c INT", "This ALTER TABLE cannot be run"),
        ("ALTER TABLE t MODIFY a INT AFTER b", "This ALTER TABLE cannot be run"),
        ("ALTER TABLE u ADD KEY (a)", "which the dump does not create"),
        ("CREATE TABLE u AS SELECT * FROM t", r"CREATE TABLE \.\.\. SELECT is not supported"),
        ("DROP TABLE IF EXISTS u, t", "would change rows"),
        ("DELETE FROM t WHERE a = 1", "would change rows"),
    ],
)
def test_what_would_give_another_table_is_refused_by_name(statement, message, tmp_path):
    data = f"USE d; CREATE TABLE t (a INT, b INT); INSERT INTO t VALUES (1,2);\n{statement};"
    with pytest.raises(UnsupportedError, match=f"line 2: .*{message}"):
        Source(tmp_path, data.encode()).split()
